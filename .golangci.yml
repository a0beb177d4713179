version: "2"
run:
  timeout: 10m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      locale: UK
      mode: restricted
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
