name: everyarch
description: Prove that each platform of a container image can start, or build, verify, sign and publish one.

inputs:
  command:
    description: verify or release.
    default: verify
  images:
    description: References to verify, or names and ./packages to release; separated by spaces or lines.
  manifests:
    description: Kubernetes manifests to verify, as files or directories, one a line.
  platforms:
    description: The platforms to require, separated by commas.
  registry:
    description: Where to release, such as ghcr.io/acme. Log in first.
  tags:
    description: The tags to release, separated by commas or lines. The default is the version.
  key:
    description: The text of a cosign private key, from a secret.
  password:
    description: The key's password, from a secret.
  keyless:
    description: "true signs with the job's identity. The job needs the permission id-token: write."
  public-key:
    description: The path of a public key whose signatures verify requires.
  flags:
    description: More arguments, one a line, such as --fail-on=warning.
  working-directory:
    description: Where to run.
    default: .

outputs:
  digest:
    description: The digest of the first image.
    value: ${{ steps.run.outputs.digest }}
  digests:
    description: REPO@DIGEST for each image, one a line.
    value: ${{ steps.run.outputs.digests }}

runs:
  using: composite
  steps:
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, so that none is ever read as shell.
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_IMAGES: ${{ inputs.images }}
        INPUT_MANIFESTS: ${{ inputs.manifests }}
        INPUT_PLATFORMS: ${{ inputs.platforms }}
        INPUT_REGISTRY: ${{ inputs.registry }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_PASSWORD: ${{ inputs.password }}
        INPUT_KEYLESS: ${{ inputs.keyless }}
        INPUT_PUBLIC_KEY: ${{ inputs.public-key }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
