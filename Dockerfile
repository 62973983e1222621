# Any Debian-like base whose python3 is 3.11 or later. To pin it, pass a digest: --build-arg BASE=debian@sha256:...
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
 && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends curl python3-venv unzip zstd

# conda-forge's build of Helm for amd64. Helm's own .tar.gz works here too, and is the way to another architecture.
ARG HELM_URL=https://conda.anaconda.org/conda-forge/linux-64/kubernetes-helm-4.2.0-h519d9b9_0.conda
ARG HELM_SHA256=3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b
WORKDIR /helm
RUN case "$(dpkg --print-architecture) $HELM_URL" in amd64*) ;; *linux-64/*) \
      echo "The default Helm is for amd64: set the build arguments HELM_URL and HELM_SHA256." >&2; exit 1 ;; esac \
 && curl --fail --silent --show-error --location --retry 3 --output archive "$HELM_URL" \
 && echo "$HELM_SHA256  archive" | sha256sum --check --strict \
 && case "$HELM_URL" in \
      *.conda) unzip -p archive 'pkg-*.tar.zst' | tar --extract --zstd --strip-components=1 bin/helm ;; \
      *) tar --extract --gzip --file archive --strip-components=1 --wildcards '*/helm' ;; \
    esac \
 && chown root:root helm && chmod 755 helm && ./helm version

WORKDIR /source
# requirements.txt pins every package by hash, and leaves out the packages that the sweeper never imports.
COPY requirements.txt .
# pip gets an environment of its own, so that the shipped environment has no installer.
# The Kubernetes client's asyncio half and typed APIs are most of its size. They are never imported, so they are removed.
# A Pod's root is read-only, so bytecode that is not made here would be compiled anew in every pass.
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/sweeper \
 && /opt/pip/bin/pip --python /opt/sweeper install --no-cache-dir --no-compile --no-deps --only-binary :all: \
      --require-hashes -r requirements.txt \
 && rm -r /opt/sweeper/lib/*/site-packages/kubernetes/aio /opt/sweeper/lib/*/site-packages/kubernetes/client/api/*_api.py \
 && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/sweeper/lib
COPY pyproject.toml setup.cfg README.md ./
COPY sweeper sweeper
# An isolated build would fetch a setuptools that is not pinned.
RUN /opt/pip/bin/pip --python /opt/sweeper install --no-compile --no-deps --no-index --no-build-isolation . \
 && /opt/pip/bin/pip --python /opt/sweeper uninstall --yes setuptools \
 && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/sweeper/lib/*/site-packages/sweeper \
 && /opt/sweeper/bin/python -c 'import apprise, kubernetes.config, obstore, pyrage' \
 && /opt/sweeper/bin/sweeper --version

FROM python
COPY --from=build /helm/helm /usr/local/bin/helm
COPY --from=build /opt/sweeper /opt/sweeper
ENV PATH=/opt/sweeper/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp LANG=C.UTF-8
USER 65532:65532
# Process 1 ignores a SIGTERM that comes before its handler is set, and the pass would then go on to delete.
ENTRYPOINT ["tini", "--", "sweeper"]
CMD ["--help"]
