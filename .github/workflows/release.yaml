# A tag such as v1.2.3 publishes the image under this repository's name, and a GitHub release with the files of `make dist`.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Name the image, in the lower case that registries demand
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      # Everything is built before anything is published.
      - name: Build the wheel, the sdist and the chart
        run: make dist ARGS="--tag=$GITHUB_REF_NAME --image=$IMAGE"
      - name: Build the image
        run: |
          docker build --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Publish the image and the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          printenv GH_TOKEN | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          docker push "$IMAGE:$VERSION"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --notes "The image is $IMAGE:$VERSION"
