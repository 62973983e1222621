#!/usr/bin/env bash
# node.sh TOOLS STATE COMMAND...: makes new namespaces look like a machine that a kubelet may own, and runs COMMAND.
# It is their process 1, so all in them ends with it. Nothing inside has a route out.
set -euo pipefail
tools=$1 state=$2
[[ $$ == 1 ]] || { echo "This changes mounts and the network, so run it only through make e2e." >&2; exit 1; }

mount -n -t tmpfs none /run
mount -t overlay -o "lowerdir=$tools/usr:/usr" tools /usr
PATH=$PATH:/usr/sbin

# Only our own subtree of the cgroups is visible.
umount -R /sys/fs/cgroup
mount -t sysfs -o ro sysfs /sys 2>/dev/null || mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 none /sys/fs/cgroup
while IFS=: read -r _ name _; do
  [[ $name ]] || continue
  folder=/sys/fs/cgroup/${name#name=}
  mkdir "$folder"
  mount -t cgroup -o "${name/#name=/none,name=}" cgroup "$folder"
done </proc/self/cgroup

# The paths that are compiled into the kubelet and containerd.
for folder in /var/lib /var/log; do
  mkdir -p "$state$folder"
  mount --bind "$state$folder" $folder
done

# Sysctls are read-only, but for this network's own. The six that the kubelet would set are private files.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --bind /dev/null /dev/kmsg
# The kubelet needs shared mounts. These are new peer groups: unshare has cut the link to the machine's.
mount --make-rshared /

ip link set lo up
# Without a fixed MAC the bridge takes a new one as Pods come and go, and their connections stall.
ip link add cni0 address 02:00:0a:58:00:01 type bridge
ip address add 10.88.0.1/24 dev cni0
ip link set cni0 up
# There is no kube-proxy, so the API server itself listens on the address of the Service `kubernetes`.
ip address add 10.96.0.1/32 dev lo

# Not exec: process 1 has to reap the containers' shims.
SWEEPER_E2E_NODE=$state "${@:3}"
exit
