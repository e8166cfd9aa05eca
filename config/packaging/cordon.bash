# shellcheck shell=bash
_cordon() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' words=''
    ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}
    [[ $command != audit ]] || ((COMP_CWORD < 3)) || command+=" ${COMP_WORDS[2]}"
    case $command in
    '') [[ $current == -* ]] && words=--version || words='run check selftest init pin ps stop reap policy audit scope' ;;
    audit) words='show verify' ;;
    run) words='--input --state-dir' ;;
    check | ps | reap | 'audit show') words='--json --state-dir' ;;
    selftest) words='--json' ;;
    init) words='--preset --from-mcp' ;;
    pin) words='--add-tools --json --state-dir' ;;
    stop) words='--state-dir' ;;
    policy) words='--allow --revision --json --state-dir' ;;
    'audit verify') words='--head --json --state-dir' ;;
    scope) words='--evidence --json' ;;
    esac
    COMPREPLY=() # With no match, the shell offers files.
    if [[ $previous == --preset ]]; then
        words='claude-code codex local-model minimal openai-agents opencode'
    elif [[ $current == -* ]]; then
        words+=' --help'
    elif [[ -n $command && $command != audit ]]; then
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _cordon cordon
