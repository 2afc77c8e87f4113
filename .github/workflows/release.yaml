# Publishes the image, the chart and the plugin for a tag such as v0.1.0.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CHART: deploy/helm/kanidm-restore-operator

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check that the tag, the crate and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" "$CHART/Chart.yaml"
          grep -qxF "appVersion: $version" "$CHART/Chart.yaml"
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
        env:
          REGISTRY: ${{ vars.REGISTRY }}
      - name: Check that a registry is set
        if: vars.REGISTRY == ''
        run: echo "::error::Set the repository variable REGISTRY to the host of a container registry" && exit 1

  build:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build both static binaries
        run: |
          rustup toolchain install 1.95 --profile minimal
          mkdir out
          for program in kanidm-restore-operator kubectl-kanidm_restore; do
            cargo +1.95 rustc --locked --release -p kanidm-restore-operator --bin "$program" \
              -- -C target-feature=+crt-static
            cp "target/release/$program" out/
          done
      - name: Pack the plugin
        run: |
          out/kubectl-kanidm_restore completion kubectl >out/kubectl_complete-kanidm_restore
          chmod +x out/kubectl_complete-kanidm_restore
          cp LICENSE out/
          tar -czf "kubectl-kanidm_restore-linux-$ARCH.tar.gz" -C out kubectl-kanidm_restore kubectl_complete-kanidm_restore LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.arch }}
          path: kubectl-kanidm_restore-*.tar.gz
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Build, try and push the image
        run: |
          docker buildx build --load --build-context build=out --tag "$IMAGE" .
          docker run --rm "$IMAGE" crd | diff - crds/kanidmrestores.yaml
          docker push "$IMAGE"

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: plugin-*
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Join the two images under one tag
        run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Push the chart, pointed at that image
        run: |
          sed -i "s|^  repository: .*|  repository: $IMAGE|" "$CHART/values.yaml"
          sed "s|kanidm-restore-operator:$VERSION|$IMAGE:$VERSION|" deploy/install.yaml >dist/install.yaml
          helm package "$CHART" --destination dist
          helm push "dist/kanidm-restore-operator-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Create the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz *.tgz install.yaml >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *
