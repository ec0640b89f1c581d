# Completion for fish. The words come from the command itself; where it has none, fish offers files.
function __faultline_words
    faultline complete (commandline -cp | string join ' ') 2>/dev/null
end
complete -c faultline --no-files -n '__faultline_words | string length -q' -a '(__faultline_words)'
