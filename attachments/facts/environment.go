package facts

import (
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

const (
	environmentKey = "environment"
	// maxField is the length in bytes past which a label is a sentence.
	maxField = 40
	// maxSpaces is how many spaces a value may hold before it is a sentence.
	maxSpaces = 4
)

// certainty is how much a label proves by itself.
type certainty uint8

const (
	noFact certainty = iota
	weak
	strong
)

func environmentFact() conv.Fact {
	return conv.Fact{Key: environmentKey, Label: environmentKey, Pace: conv.Daily}
}

// environmentLine reads a line that states the working directory, platform, model or the like.
func (s *scanner) environmentLine(l line) bool {
	if s.runtimeLine(l) || s.modelSentence(l) {
		return true
	}
	switch sure := statesEnvironment(l.text); {
	case sure == noFact, s.inExample() && !s.mayFollowExamples(l):
		return false
	case sure == strong && !s.inExample():
		s.add(s.block(environmentFact(), l.start, l.next))
	default:
		s.doubt(s.block(environmentFact(), l.start, l.next))
	}
	return true
}

// runtimeLine reads "Runtime: key=value | key=value". Its session ids are facts of their own.
func (s *scanner) runtimeLine(l line) bool {
	const label, separator = "Runtime: ", " | "
	fields, ok := strings.CutPrefix(l.text, label)
	if !ok || !strings.Contains(fields, separator) {
		return false
	}
	for pair := range strings.SplitSeq(fields, separator) {
		if key, value, ok := strings.Cut(pair, "="); !ok || !isToken(key) || strings.Contains(value, ". ") {
			return false
		}
	}
	from, at := l.start, l.at+len(label)
	for pair := range strings.SplitAfterSeq(fields, separator) {
		if strings.HasPrefix(pair, "session") {
			s.add(s.block(environmentFact(), from, at))
			id := s.block(idFact("session id"), at, at+len(pair))
			id.Text = strings.TrimSuffix(pair, separator)
			s.add(id)
			from = id.end
		}
		at += len(pair)
	}
	s.add(s.block(environmentFact(), from, l.next))
	return true
}

// modelSentence reads the model's name where a rule about it follows in the same line.
func (s *scanner) modelSentence(l line) bool {
	const label = "Current model identity: "
	rest, ok := strings.CutPrefix(l.text, label)
	if !ok {
		return false
	}
	name, _, _ := strings.Cut(rest, " ")
	name = strings.TrimSuffix(name, ".")
	if !strings.ContainsAny(name, "/-0123456789") {
		return false
	}
	f := find{cut{start: l.at + len(label), end: l.at + len(label) + len(name), with: pointer}, environmentFact()}
	f.Text = label + name
	s.add(f)
	return true
}

func statesEnvironment(text string) certainty {
	text, _ = unbulleted(text)
	if rest, ok := strings.CutPrefix(text, "You are powered by the model "); ok {
		name, id, _ := strings.Cut(rest, ". The exact model ID is ")
		name, ids, _ := strings.Cut(name, " (id: ")
		if isPhrase(name) && !strings.Contains(id, " ") && strings.Count(ids, " ") < 3 {
			return strong
		}
		return noFact
	}
	if rest, ok := strings.CutPrefix(text, "Your "); ok || strings.HasPrefix(text, "The current ") {
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "The "), "current ")
		if path, ok := strings.CutPrefix(rest, "working directory is"); ok && isPath(strings.TrimLeft(path, ": ")) {
			return strong
		}
	}
	label, value := field(text)
	if value == "" || strings.Count(value, " ") > maxSpaces {
		return noFact
	}
	if strings.HasSuffix(label, " Skills**") && isPath(strings.TrimSuffix(value, " (higher priority)")) {
		return strong
	}
	return fieldCertainty(title(label), value)
}

// field splits "label: value" or "<label>value</label>".
func field(text string) (label, value string) {
	if len(text) > 2*maxHeading {
		return "", ""
	}
	if name := tagName(text); name != "" {
		if content, ok := element(text, name); ok && strings.HasSuffix(text, "</"+name+">") {
			return name, content
		}
		return "", ""
	}
	n := strings.IndexByte(text[:min(len(text), maxField)], ':')
	if n < 0 {
		return "", ""
	}
	return text[:n], strings.TrimLeft(text[n+1:], "* \t")
}

func fieldCertainty(label, value string) certainty {
	sure, fits := weak, false
	switch label {
	case "working directory", "current working directory", "primary working directory", "current directory",
		"working dir", "cwd", "pwd", "workspace root", "workspace root folder":
		sure, fits = strong, isPath(value)
	case "workspace", "workspace path", "workspace directory", "project root", "home directory", "directory":
		fits = isPath(value)
	case "is directory a git repo", "is a git repository", "is git repo":
		sure, fits = strong, isToken(value)
	case "os version", "platform", "os", "operating system", "shell", "default shell":
		fits = isPhrase(value) && containsAny(strings.ToLower(value),
			"linux", "darwin", "mac", "win32", "windows", "bsd", "ubuntu", "debian", "bash", "zsh", "fish", "/sh", "powershell", "pwsh", "cmd")
	case "model", "model id", "current model":
		fits = isToken(value) && strings.ContainsAny(value, "0123456789") && containsAny(value, "-", "/", ":")
	case "timezone", "time zone", "hostname", "architecture", "arch":
		fits = isToken(value)
	}
	if !fits {
		return noFact
	}
	return sure
}

// isToken reports whether a value is one word.
func isToken(value string) bool { return value != "" && !strings.ContainsAny(value, " \t，。") }

// isPhrase reports whether a value is a few words with no clause attached.
func isPhrase(value string) bool {
	return strings.Count(value, " ") <= maxSpaces && !containsAny(value, ". ", ", ", "; ", " - ", "—", "，", "。") &&
		!containsAny(strings.ToLower(value), "only", "never", "always", "must", "not ", "use ")
}

// isPath reports whether a value is an absolute path and nothing more.
func isPath(value string) bool {
	value = strings.Trim(value, "`\"'.")
	if !hasAnyPrefix(value, "/", "~", `\\`) && (len(value) < 3 || !isLetter(value[0]) || value[1] != ':') {
		return false
	}
	// A folder's name may hold spaces, but words after the last one may as well be a rule.
	last := value[strings.LastIndexAny(value, `/\`)+1:]
	return isToken(value) || strings.Count(last, " ") < 3 && !strings.Contains(last, "(") && isPhrase(value)
}

// environmentBlock reads a tag that holds nothing but fields. With a rule inside, the tag is only a heading.
func (s *scanner) environmentBlock(open line, name string) (next int) {
	if s.tool || open.text != "<"+name+">" || s.memory != noMemory && name != "env" {
		return 0
	}
	closer, known := "</"+name+">", false
	l := filledLineAt(s.text, open.next)
	for ; l.text != closer; l = filledLineAt(s.text, l.next) {
		if _, ok := s.soleValue(l); ok || statesEnvironment(l.text) != noFact {
			known = true
		} else if _, value := field(l.text); !isToken(value) && !isPath(value) {
			return 0
		}
	}
	if !known {
		return 0
	}
	from := open.start
	if lead := s.previous; lead.next == from && isHeading(lead.text) && strings.HasPrefix(lead.text, "Here is ") &&
		strings.HasSuffix(lead.text, " about the environment you are running in:") {
		from = lead.start
	}
	for inner := filledLineAt(s.text, open.next); inner.start < l.start; inner = filledLineAt(s.text, inner.next) {
		if f, ok := s.soleValue(inner); ok {
			s.add(s.block(environmentFact(), from, inner.start))
			s.add(f)
			from = inner.next
		}
	}
	s.add(s.block(environmentFact(), from, l.next))
	return l.next
}

// environmentElement reads a tag whose one value stands on a line of its own.
func (s *scanner) environmentElement(open line, name string) (next int) {
	value := lineAt(s.text, open.next)
	closer := lineAt(s.text, value.next)
	if s.tool || s.inExample() || s.memory != noMemory || open.text != "<"+name+">" || closer.text != "</"+name+">" ||
		fieldCertainty(name, value.text) == noFact && statesEnvironment(value.text) != strong {
		return 0
	}
	s.add(s.block(environmentFact(), open.start, closer.next))
	return closer.next
}
