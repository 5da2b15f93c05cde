# Turns the profile's JSON Schema into docs/reference/keys.md.

def values:
    .enum // [] | map(strings | "`\(.)`") | join(", ") | if . == "" then . else " Values: \(.)." end;

def row($key): "| `\($key)` | \(.description | gsub("\\|"; "\\|"))\(values) |";

"# Profile keys

[Profiles](profiles.md#values) says how to write the values, and `man 5 sbx-profile` gives each key's type.
`scripts/regenerate` writes this page from [the schema](../../profiles/sbx.schema.json), which `sbx profile schema` prints.

| Key | Means |
|---|---|",
(.properties | to_entries[] | .key as $table | .value
    | if .properties then .properties | to_entries[] | .key as $key | .value | row("\($table).\($key)")
      else row($table) end)
