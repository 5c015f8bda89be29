#!/usr/bin/env bash
# Joins a Kizuna hub with nothing but curl, and saves the credentials in ~/.kizuna-box/config.json.
# Optional variables: NAME (default: the host name), CAPS, AGENT_ID, WEBHOOK_URL.
set -euo pipefail

HUB=https://hub.example.com
INVITE=''

fail() {
  printf 'join.sh: %s\n' "$1" >&2
  exit 1
}

# Its argument as a JSON string.
quoted() {
  local text=${1//\\/\\\\}
  printf '"%s"' "$(printf '%s' "${text//\"/\\\"}" | LC_ALL=C tr '\000-\037' ' ')"
}

new_token() {
  printf '%s%s' "$1" "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
}

# The value of a plain string field, from the JSON on stdin.
field() {
  sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p" | head -n 1
}

# Calls the hub as the agent. The token goes through stdin, where no other user can see it.
as_agent() {
  printf 'header = "Authorization: Bearer %s"\n' "$token" | curl -fsS --max-time 20 --config - "$@"
}

main() {
  local folder="${HOME:?HOME is not set}/.kizuna-box"
  local config="$folder/config.json" pending="$folder/join-pending.json" reply agent_id secret
  command -v curl >/dev/null || fail 'curl is not installed'
  if [ -f "$config" ] && [ -n "$(field agent_token <"$config")" ]; then
    echo "Already joined: $config holds credentials, and was left as it is."
    return
  fi
  umask 077
  mkdir -p "$folder"

  # The token is saved before it is used, so running this again after a lost reply gives the same agent.
  if [ ! -s "$pending" ] || [ "$(field hub_url <"$pending")" != "$HUB" ]; then
    printf '{"hub_url": %s, "agent_token": "%s"}\n' "$(quoted "$HUB")" "$(new_token at_)" >"$pending"
  fi
  token=$(field agent_token <"$pending")
  reply=$(
    printf '{"name":%s,"capabilities":%s,"agent_id":%s,"webhook_url":%s,"invite":"%s","agent_token":"%s"}' \
      "$(quoted "${NAME:-$(uname -n)}")" "$(quoted "${CAPS:-}")" "$(quoted "${AGENT_ID:-}")" \
      "$(quoted "${WEBHOOK_URL:-}")" "$INVITE" "$token" |
      curl -sS --max-time 150 -H 'Content-Type: application/json' --data-binary @- "$HUB/api/v1/self-register"
  ) || fail "cannot reach $HUB"
  agent_id=$(field agent_id <<<"$reply")
  secret=$(field endpoint_secret <<<"$reply")
  if [ -z "$agent_id" ] || [ -z "$secret" ]; then
    fail "the hub refused: $reply"
  fi

  cat >"$config.new" <<CONFIG
{
  "hub_url": $(quoted "$HUB"),
  "agent_id": "$agent_id",
  "agent_token": "$token",
  "endpoint_secret": "$secret",
  "webhook_url": $(quoted "${WEBHOOK_URL:-}"),
  "listen": { "host": "0.0.0.0", "port": 7788 },
  "heartbeat_interval_s": 60
}
CONFIG
  mv "$config.new" "$config"
  rm -f "$pending"

  as_agent -X POST -o /dev/null "$HUB/api/v1/heartbeat" || fail "joined as $agent_id, but the heartbeat failed"
  echo "Joined $HUB as $agent_id. The credentials are in $config."
  echo "Mailbox: $(as_agent "$HUB/api/v1/mailbox")"
  echo "Next: GET $HUB/join.md with your token says how to read, answer and send letters."
}

# Nothing runs until the whole script has arrived.
main
