# The panel loads only if `name` is the bare package name. A `boxUrl` here would hide KIZUNA_BOX_URL.
- insert:
    - id: kizuna
      name: kizuna-dsh
