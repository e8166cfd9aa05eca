# shellcheck shell=bash
# Made by config/packaging/reference/generate.
_cordon() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' options='' words=''
    ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}
    [[ ! $command =~ ^(audit)$ ]] || ((COMP_CWORD < 3)) || command+=" ${COMP_WORDS[2]}"
    case $command in
    '') options='--help --version' words='init pin run check selftest ps stop reap policy audit scope' ;;
    'init') options='--help --preset --from-mcp' ;;
    'pin') options='--help --state-dir --json --add-tools' ;;
    'run') options='--help --state-dir --input' ;;
    'check') options='--help --state-dir --json' ;;
    'selftest') options='--help --json' ;;
    'ps') options='--help --state-dir --json' ;;
    'stop') options='--help --state-dir' ;;
    'reap') options='--help --state-dir --json' ;;
    'policy') options='--help --state-dir --json --revision --allow' ;;
    'audit') options='--help' words='show verify' ;;
    'audit show') options='--help --state-dir --json' ;;
    'audit verify') options='--help --state-dir --json --head' ;;
    'scope') options='--help --json --evidence' ;;
    esac
    [[ $previous == "${command##* }" || -z $command ]] || words=''
    case "$command $previous" in
    'init --preset') words='claude-code codex local-model minimal openai-agents opencode' ;;
    esac
    [[ $current != -* ]] || words=$options
    # With no match, the shell offers files.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _cordon cordon
