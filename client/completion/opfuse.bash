# Written by `make manual` from client/command/catalog.c.

_opfuse_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

_opfuse_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

_opfuse_operand() {
    local options='' first=''
    case ${COMP_WORDS[1]} in
    run)
        options=' --input --output --shape --open --frame --outputs --precision --no-fuse --cache-only --size --crop --mean --scale --bgr --socket --cache-dir --device --config --help'
        ;;
    bench)
        options=' --input --runs --profile --trace --json --shape --open --frame --outputs --precision --no-fuse --cache-only --size --crop --mean --scale --bgr --socket --cache-dir --device --config --help'
        ;;
    explain)
        options=' --input --json --source --dot --target --shape --open --state --frame --outputs --precision --no-fuse --socket --cache-dir --device --config --help'
        ;;
    verify)
        options=' --input --expect --tolerance --shape --open --frame --outputs --precision --no-fuse --size --crop --mean --scale --bgr --socket --cache-dir --device --config --help'
        ;;
    precompile)
        options=' --input --tune --device-optional --shape --open --state --frame --outputs --precision --no-fuse --socket --cache-dir --device --config --help'
        ;;
    convert)
        options=' --outputs --help'
        ;;
    cache)
        options=' --json --tuning --max-bytes --all --socket --cache-dir --device --config --help'
        first='list verify prune clear export import'
        ;;
    status)
        options=' --json --prometheus --socket --cache-dir --device --config --help'
        current=${current:--}
        ;;
    devices)
        options=' --json --socket --cache-dir --device --config --help'
        current=${current:--}
        ;;
    doctor)
        options=' --json --setup-only --timeout --socket --cache-dir --device --help'
        current=${current:--}
        ;;
    esac
    if [[ $current == -* ]]; then
        _opfuse_words "$options"
    elif [[ $first && $COMP_CWORD == 2 ]]; then
        _opfuse_words "$first"
    else
        _opfuse_paths -f
    fi
}

_opfuse() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    # Bash splits NAME=FILE into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $current == = ]] && current=
    [[ $COMP_CWORD == 1 ]] && previous=help
    case $previous in
    help) _opfuse_words '--help --version run bench explain verify precompile convert cache status devices doctor' ;;
    --input | -i) _opfuse_paths -f ;;
    --output | -o) _opfuse_paths -f ;;
    --expect | -e) _opfuse_paths -f ;;
    --tolerance) _opfuse_words '' ;;
    --runs) _opfuse_words '' ;;
    --trace) _opfuse_paths -f ;;
    --target) _opfuse_words '' ;;
    --tune) _opfuse_words '' ;;
    --max-bytes) _opfuse_words '' ;;
    --timeout) _opfuse_words '' ;;
    --shape) _opfuse_words '' ;;
    --state) _opfuse_words '' ;;
    --frame) _opfuse_words '' ;;
    --outputs) _opfuse_words '' ;;
    --precision) _opfuse_words 'f32 f16 f16-fast' ;;
    --size) _opfuse_words '' ;;
    --crop) _opfuse_words '' ;;
    --mean) _opfuse_words '' ;;
    --scale) _opfuse_words '' ;;
    --socket) _opfuse_paths -f ;;
    --cache-dir) _opfuse_paths -d ;;
    --device) _opfuse_words '' ;;
    --config) _opfuse_paths -f ;;
    *) _opfuse_operand ;;
    esac
}

complete -F _opfuse opfuse
