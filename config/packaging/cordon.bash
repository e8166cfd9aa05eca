# shellcheck shell=bash
# Made by config/packaging/reference/generate.
_cordon() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' options='' words=''
    ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}
    [[ ! $command =~ ^(audit)$ ]] || ((COMP_CWORD < 3)) || command+=" ${COMP_WORDS[2]}"
    case $command in
    '') options='--help --version' words='init pin run diff apply undo discard start shell check selftest ps stop reap policy pending approve deny watch try suggest audit prune keygen scope login logout kube' ;;
    'init') options='--help --preset --from-mcp' ;;
    'pin') options='--help --state-dir --json --add-tools --ceiling --yes' ;;
    'run') options='--help --state-dir --input --request --output --report --workspace --resume --name --include --set --set-file --tag' ;;
    'diff') options='--help --state-dir --stat --commits' ;;
    'apply') options='--help --state-dir --allow --commits --branch --yes --markers' ;;
    'undo') options='--help --state-dir --markers' ;;
    'discard') options='--help --state-dir' ;;
    'start') options='--help --state-dir --config --fresh --print --resume --exclude --port --name --include --tag' ;;
    'shell') options='--help --state-dir --workspace --resume --set --set-file --tag' ;;
    'check') options='--help --state-dir --json --strict' ;;
    'selftest') options='--help --json' ;;
    'ps') options='--help --state-dir --json' ;;
    'stop') options='--help --state-dir' ;;
    'reap') options='--help --state-dir --json' ;;
    'policy') options='--help --state-dir --json --revision --allow' ;;
    'pending') options='--help --state-dir --json' ;;
    'approve') options='--help --state-dir' ;;
    'deny') options='--help --state-dir' ;;
    'watch') options='--help --state-dir' ;;
    'try') options='--help --state-dir --json --from --key --set --set-file' ;;
    'suggest') options='--help --state-dir --json --key' ;;
    'audit') options='--help' words='show verify html search export' ;;
    'audit show') options='--help --state-dir --json --key' ;;
    'audit verify') options='--help --state-dir --json --head --key --strict' ;;
    'audit html') options='--help --state-dir --key' ;;
    'audit search') options='--help --state-dir --json --since --sink --reason --tag --no-index' ;;
    'audit export') options='--help --state-dir --json --since --config' ;;
    'prune') options='--help --state-dir --json --older-than --dry-run --unapplied --memory' ;;
    'keygen') options='--help' ;;
    'scope') options='--help --json --evidence --key' ;;
    'login') options='--help --state-dir' ;;
    'logout') options='--help --state-dir' ;;
    'kube') options='--help --json --image --claim --count --parallel --name --seccomp' ;;
    esac
    [[ $previous == "${command##* }" || -z $command ]] || words=''
    case "$command $previous" in
    'init --preset') words='claude-code codex gemini-cli local-model minimal openai-agents opencode' ;;
    esac
    [[ $current != -* ]] || words=$options
    # With no match, the shell offers files.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _cordon cordon
