# SWEEPER_IMAGE is an image built from the Dockerfile. KUBECONFIG_DATA is a variable of type File.
.sweeper:
  image: {name: $SWEEPER_IMAGE, entrypoint: [""]}
  artifacts:
    when: always
    expose_as: sweeper
    paths: [sweeper.md]

manifests:
  extends: .sweeper
  script:
    - helm template chart | sweeper plan -f - --at +7d -o markdown > sweeper.md

cluster:
  extends: .sweeper
  script:
    - sweeper plan -A --kubeconfig "$KUBECONFIG_DATA" -o markdown > sweeper.md
