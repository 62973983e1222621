# KubeVirt: v1. A DataVolume's claim has the DataVolume's name. The other volumes are found by inference.
references:
  - target: persistentvolumeclaims
    from: virtualmachines.kubevirt.io
    paths: &disks [spec.**.volumes.dataVolume.name, spec.**.persistentVolumeClaim.claimName]
  - {target: persistentvolumeclaims, from: virtualmachineinstances.kubevirt.io, paths: *disks}
