version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(cmd|e2e|internal/(cli|config|testkit|bench|fscopy))/|_test\.go$
        linters: [forbidigo]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.(Getenv|LookupEnv|Environ|Stdin|Stdout|Stderr|Exit)|fmt\.Print.*)$
          msg: only internal/cli and internal/config know the environment and the terminal
    depguard:
      rules:
        libraries:
          files: ["${base-path}/images/**", "${base-path}/build/**", "${base-path}/release/**", "${base-path}/deploy/**"]
          deny:
            - {pkg: github.com/spf13, desc: only internal/cli and internal/config know cobra and viper}
            - {pkg: github.com/everyarch/everyarch/internal/cli, desc: imports point away from the command line}
            - {pkg: github.com/everyarch/everyarch/internal/config, desc: libraries take options}
            - {pkg: github.com/everyarch/everyarch/internal/report, desc: libraries return reports and do not render them}
        images:
          files: ["${base-path}/images/**", "${base-path}/deploy/**"]
          deny:
            - {pkg: github.com/everyarch/everyarch/build, desc: "release → build → images, and deploy → images"}
        below-release:
          files: ["${base-path}/images/**", "${base-path}/deploy/**", "${base-path}/build/**", "!$test"]
          deny:
            - {pkg: github.com/everyarch/everyarch/release, desc: "release → build → images, and deploy → images"}
        beside-deploy:
          files: ["${base-path}/images/**", "${base-path}/build/**", "${base-path}/release/**"]
          deny:
            - {pkg: github.com/everyarch/everyarch/deploy, desc: only the command line imports deploy}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/everyarch/everyarch]
