#compdef cordon
local command
local -a specs
local config=':configuration:_files -g "*.toml"' run=':run id or folder:_files -/'
local json='--json[print JSON]' folder='--state-dir=[where runs are kept]:folder:_files -/'

while (( CURRENT > 2 )) && [[ -z $command || $command == audit ]]; do
    command+=${command:+ }$words[2]
    shift words
    (( CURRENT-- ))
done
case $command in
    '') specs=(':command:(run check selftest init pin ps stop reap policy audit scope)' '--version[print the version]') ;;
    audit) specs=(':command:(show verify)') ;;
    run) specs=($config $folder '--input=[the input]:file:_files') ;;
    check) specs=($config $folder $json) ;;
    selftest) specs=($config $json) ;;
    init) specs=(':folder:_files -/' '--from-mcp=[import MCP servers]:file:_files'
                 '--preset=[what to start from]:preset:(claude-code codex local-model minimal openai-agents opencode)') ;;
    pin) specs=($config $folder $json '--add-tools[add the tools that have no alias]') ;;
    ps | reap) specs=($folder $json) ;;
    stop) specs=($run $folder) ;;
    policy) specs=($run $folder $json '--revision=[above the last revision]:number:' '--allow=[what stays allowed]:aliases:') ;;
    'audit show') specs=($run $folder $json) ;;
    'audit verify') specs=($run $folder $json '--head=[a head that was kept elsewhere]:hex:') ;;
    scope) specs=(':file:_files' $json '*--evidence=[evidence to join]:file:_files') ;;
esac
_arguments '--help[print help]' $specs
