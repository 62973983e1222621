#!/usr/bin/env bash
# images.sh TOOLS CACHE OUT: builds the Dockerfile and a busybox image, with no engine and no registry.
# It is process 1 of mount and PID namespaces of its own. The base and the layers stay in CACHE for the next run.
set -euo pipefail
tools=$1 cache=$2 out=$3
[[ $$ == 1 ]] || { echo "This changes mounts, so run it only through make e2e." >&2; exit 1; }

mount -n -t overlay -o "lowerdir=$tools/usr:/usr" tools /usr
for folder in /run /var/lib /var/tmp; do mount -n -t tmpfs scratch $folder; done
# buildah reads its policy from /etc, and leaves a lock there. In a container, resolv.conf is a mount of its own.
mkdir /run/etc /run/work && cp /etc/resolv.conf /etc/hosts /run/etc
mount -n -t overlay -o "lowerdir=$tools/etc:/etc,upperdir=/run/etc,workdir=/run/work" tools /etc
buildah() { command buildah --root "$cache/storage" --runroot /run/buildah --storage-driver overlay "$@"; }
build() { buildah build --isolation chroot --pull-never --layers "$@"; }
exists() { buildah inspect --type image "$1" >/dev/null 2>&1; }

# In place of debian:bookworm-slim, and slimmed as that is.
if ! exists localhost/debian; then
  base=/var/tmp/debian/root
  mkdir -p $base/etc/dpkg/dpkg.cfg.d
  printf 'path-exclude /usr/share/%s/*\n' doc info locale man >$base/etc/dpkg/dpkg.cfg.d/slim
  echo 'path-include /usr/share/doc/*/copyright' >>$base/etc/dpkg/dpkg.cfg.d/slim
  debootstrap --variant=minbase bookworm $base
  rm -rf $base/usr/share/{info,locale,man}/* $base/var/cache/apt/* $base/var/lib/apt/lists/*
  find $base/usr/share/doc -type f ! -name copyright -delete
  printf 'Dir::Cache::%s "";\n' pkgcache srcpkgcache >$base/etc/apt/apt.conf.d/no-cache
  echo 'APT::Keep-Downloaded-Packages "false";' >>$base/etc/apt/apt.conf.d/no-cache
  # Behind a company's proxy, the build has to trust what this machine trusts.
  [[ ! -d /usr/local/share/ca-certificates ]] || cp -r --parents /usr/local/share/ca-certificates $base
  printf 'FROM scratch\nCOPY root /\n' >/var/tmp/debian/Dockerfile
  build --tag localhost/debian /var/tmp/debian
fi

# For Helm hooks. Since it sleeps by default, it is the Pods' sandbox too.
if ! exists localhost/busybox:e2e; then
  mkdir /var/tmp/busybox && cp "$tools/usr/bin/busybox" /var/tmp/busybox
  printf '%s\n' 'FROM scratch' 'COPY busybox /bin/busybox' 'RUN ["/bin/busybox", "--install", "-s", "/bin"]' \
    'CMD ["/bin/sleep", "inf"]' >/var/tmp/busybox/Dockerfile
  build --tag localhost/busybox:e2e /var/tmp/busybox
fi

# With a tag, the build stage's layers outlive the pruning of earlier builds.
build --build-arg BASE=localhost/debian --target build --tag localhost/sweeper:build .
build --build-arg BASE=localhost/debian --tag localhost/sweeper:e2e .
buildah rmi --prune
for name in busybox sweeper; do
  buildah push localhost/$name:e2e "docker-archive:$out/$name.tar:localhost/$name:e2e"
done
