#compdef cordon
# Made by config/packaging/reference/generate.
local command
local -a specs
while (( CURRENT > 2 )) && [[ -z $command || $command == (audit) ]]; do
    command+=${command:+ }$words[2]
    shift words
    (( CURRENT-- ))
done
case $command in
    '') specs=(':command:(init pin run check selftest ps stop reap policy audit scope)' '--help[Print this help message and exit]' '--version[Display program version information and exit]') ;;
    'init') specs=(':dir:_files -/' '--help[Print this help message and exit]' '--preset=[One of claude-code, codex, local-model, minimal, openai-agents, opencode]:value:(claude-code codex local-model minimal openai-agents opencode)' '--from-mcp=[Import the servers of an MCP clients JSON file]:value:_files') ;;
    'pin') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--add-tools[Add every listed tool that has no alias yet, with the ceiling public]') ;;
    'run') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--input=[The input]:value:_files') ;;
    'check') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'selftest') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--json[Print JSON]') ;;
    'ps') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'stop') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'reap') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'policy') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--revision=[A whole number above the last revision]:value:' '--allow=[The aliases that stay allowed]:value:') ;;
    'audit') specs=(':command:(show verify)' '--help[Print this help message and exit]') ;;
    'audit show') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'audit verify') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--head=[A head that was kept elsewhere, in place of the reports]:value:') ;;
    'scope') specs=(:file:_files '--help[Print this help message and exit]' '--json[Print JSON]' '*--evidence=[The JSON of selftest, or your own]:value:_files') ;;
esac
_arguments $specs
