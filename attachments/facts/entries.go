package facts

import (
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// entries reads the list items from l on that are a name and its description, with their further lines.
func (s *scanner) entries(l line, explicit bool) (items []conv.Item, end int) {
	end = l.start
	for indent := l.indent(); ; l = filledLineAt(s.text, end) {
		name := entryName(l.text, explicit)
		if name == "" {
			return items, end
		}
		last := s.indented(l, indent)
		if explicit && !strings.HasPrefix(s.text[last.next:], "- ") {
			last = s.indented(s.runOn(last, indent), indent)
		}
		items, end = append(items, conv.Item{Name: name, Text: s.text[l.at:last.end()]}), last.next
	}
}

// indented returns the last of the lines right after last that are indented further than indent.
func (s *scanner) indented(last line, indent int) line {
	for l := lineAt(s.text, last.next); l.text != "" && l.indent() > indent; l = lineAt(s.text, l.next) {
		last = l
	}
	return last
}

// runOn returns the last line of a description that a client pasted in with its line breaks. Only more of
// the list after it shows that it is one, and no rule.
func (s *scanner) runOn(last line, indent int) line {
	for previous := last; ; {
		l := filledLineAt(s.text, previous.next)
		illustrates := hasAnyPrefix(l.text, "<example", "Example")
		switch {
		case l.indent() > indent && strings.HasPrefix(l.text, "→ "):
			return l
		case l.pastEnd(), (l.start > previous.next || isHeading(l.text) && l.text[0] != '<') && !illustrates:
			return last
		case entryName(l.text, false) != "":
			if s.tool {
				return previous
			}
			return last
		case entryName(l.text, true) != "", l.text[0] == '<' && !s.tool:
			return last
		}
		previous = l
	}
}

// entryName returns the name in "- name: description", or "". Unless the list is explicit, a name must look
// like an identifier, because "- Negotiation: you stay calm" describes a persona.
func entryName(text string, explicit bool) string {
	text, bulleted := unbulleted(text)
	if !bulleted {
		return ""
	}
	end := nameEnd(text)
	name := strings.Trim(text[:end], "*`[]: ")
	if name == "" || len(name) > 2*maxField || isInstruction(name) {
		return ""
	}
	if explicit && (isToken(name) || end < len(text) && strings.Count(name, " ") < 3) {
		return name
	}
	const identifier = "abcdefghijklmnopqrstuvwxyz0123456789-_.:/@"
	if end < len(text) && (strings.Trim(name, identifier) == "" || isToken(name) && containsAny(name, "_", "Agent")) {
		return name
	}
	return ""
}

// nameEnd returns where the first separator of a name from its description stands, or len(text).
func nameEnd(text string) int {
	for at := range min(len(text), 2*maxField) {
		if !isWordByte(text[at]) && hasAnyPrefix(text[at:], ": ", ":*", " (", " - ", "：", " — ", " – ") {
			return at
		}
	}
	return len(text)
}

// isInstruction reports whether what looks like an entry's name opens a rule.
func isInstruction(name string) bool {
	first, _, more := strings.Cut(name, " ")
	switch strings.ToLower(first) {
	case "important", "never", "always", "warning":
		return true
	case "note", "rule", "tip", "remember", "do", "don't", "use", "if", "when", "only", "you":
		return more || first[0] < 'a'
	}
	return false
}

// saysNone reports whether a line stands in for the entries of an empty list.
func saysNone(text string) bool {
	text, _ = unbulleted(text)
	if len(text) > 2*maxHeading {
		return false
	}
	if strings.HasPrefix(text, "(No skills available") && strings.HasSuffix(text, ")") ||
		strings.HasPrefix(text, "No subagents are currently configured. You can create ") {
		return true
	}
	some := false
	for word := range strings.FieldsSeq(strings.ToLower(strings.Trim(text, "()[]*_."))) {
		switch word {
		case "none", "no", "empty", "n/a", "无", "暂无":
			some = true
		case "skills", "agents", "subagents", "are", "currently", "available", "installed", "configured", "loaded", "found", "yet":
		default:
			return false
		}
	}
	return some
}
