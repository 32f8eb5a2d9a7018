package cut

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// IsFileRead reports whether a call asks for the text of files or of a skill.
// The model means to read all of such a result, so it is cut only past
// FileReadLimit. The arguments are JSON or, for a free-form tool, plain text.
func IsFileRead(toolName string, arguments []byte) bool {
	if isReadTool(toolName) {
		return true
	}
	text := string(arguments)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return scriptReads(text)
	}
	for _, key := range []string{"command", "cmd"} {
		command := gjson.Get(text, key)
		switch {
		case command.IsArray():
			return argvReads(command.Array())
		case command.Str == "view": // the text editor tools
			return true
		case command.Exists():
			return shellReads(command.Str)
		}
	}
	return scriptReads(gjson.Get(text, "input").Str)
}

func isReadTool(name string) bool {
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+len("__"):]
	}
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	switch letters {
	case "read", "view", "cat", "notebookread", "skills", "skillview":
		return true
	}
	// A suffix, because some agents put the server's name in front with one underscore.
	return slices.ContainsFunc([]string{
		"readfile", "readfiles", "readtextfile", "readmultiplefiles", "readmanyfiles", "fileread",
		"viewfile", "openfile", "getfilecontent", "getfilecontents", "skill",
	}, func(suffix string) bool { return strings.HasSuffix(letters, suffix) })
}

// scriptCommand finds the shell commands in JavaScript such as Codex's
// tools.exec_command({cmd: "cat go.mod"}).
var scriptCommand = regexp.MustCompile(`\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|` + "`[^`]*`)")

func scriptReads(script string) bool {
	var commands []string
	for _, found := range scriptCommand.FindAllStringSubmatch(script, -1) {
		if literal := found[1]; literal[0] == '"' {
			commands = append(commands, gjson.Parse(literal).Str)
		} else {
			commands = append(commands, literal[1:len(literal)-1])
		}
	}
	return shellReads(strings.Join(commands, "\n"))
}

func argvReads(argv []gjson.Result) bool {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word.Str
	}
	if len(words) == 3 && (words[1] == "-c" || words[1] == "-lc") {
		return shellReads(words[2])
	}
	return len(words) > 1 && printsText(words)
}

// shellReads reports whether a script prints files and otherwise only looks around.
func shellReads(script string) bool {
	reads := false
	for _, pipeline := range splitScript(script) {
		switch {
		case len(pipeline[0]) > 1 && !slices.ContainsFunc(pipeline, func(words []string) bool { return !printsText(words) }):
			reads = true
		case !looksAround(pipeline[0][0]):
			return false
		}
	}
	return reads
}

// printsText reports whether a command prints its files, or its input, or a range of them.
func printsText(words []string) bool {
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, ">") || strings.HasPrefix(word, "<<") }) {
		return false
	}
	switch strings.ToLower(path.Base(words[0])) {
	case "cat", "nl", "head", "tail", "bat", "get-content":
		return true
	case "sed":
		return slices.Contains(words, "-n")
	case "git":
		return len(words) == 3 && words[1] == "show" && strings.Contains(words[2], ":")
	}
	return false
}

func looksAround(program string) bool {
	return slices.Contains([]string{"cd", "pwd", "ls", "wc", "echo", "printf", "true", "grep", "rg"}, program)
}

// shellToken matches an operator, or a word with its quoted parts and substitutions.
var shellToken = regexp.MustCompile(`\|\||[|;&\n]|(?:\$\([^)]*\)|>&|"(?:[^"\\]|\\.)*"|'[^']*'|\\(?s:.)|[^\s|;&])+`)

// splitScript returns a script's pipelines as commands of at least one word.
// It is no shell parser: a wrong guess only changes which limit applies.
func splitScript(script string) (pipelines [][][]string) {
	var pipeline [][]string
	var words []string
	for _, token := range append(shellToken.FindAllString(script, -1), ";") {
		switch token {
		case "|", "||", ";", "&", "\n":
			if words != nil {
				pipeline, words = append(pipeline, words), nil
			}
			if token != "|" && pipeline != nil {
				pipelines, pipeline = append(pipelines, pipeline), nil
			}
		default:
			words = append(words, token)
		}
	}
	return pipelines
}
