package facts

import "strings"

// memory says how a project memory file without a closing delimiter ends.
type memory uint8

const (
	noMemory memory = iota
	// endlessMemory quotes a file, so that nothing marks its end.
	endlessMemory
	// sectionMemory is the client's own words, up to its next top-level heading.
	sectionMemory
)

// memoryFile notes where project memory starts, and passes over a file that has a closing delimiter.
func (s *scanner) memoryFile(l line) (next int) {
	if c := l.text[0]; c != '#' && c != '<' && c != 'I' && c != '-' {
		return 0
	}
	kind, closer := endlessMemory, ""
	switch text := l.text; {
	case text == "# auto memory", text == "# Memory" && strings.HasPrefix(filledLineAt(s.text, l.next).text, "You have a persistent"):
		kind = sectionMemory
	case text == "# Project Context", hasAnyPrefix(text, "Instructions from: ", "# AGENTS.md instructions for "):
	case strings.HasPrefix(text, "--- Context from: "):
		closer = "--- End of Context from: "
	case strings.HasPrefix(text, "<project_context>"):
		closer = "</project_context>"
	case strings.HasPrefix(text, "<project_instructions"):
		closer = "</project_instructions>"
	case strings.HasPrefix(text, "<agent_memory>"):
		closer = "</agent_memory>"
	default:
		if s.memory == sectionMemory && strings.HasPrefix(text, "# ") || hasAnyPrefix(text, "<!-- openclaw:", "<!-- /openclaw:") {
			s.memory = noMemory
		}
		if s.project < 0 && isProjectHeading(text) {
			s.project = l.start
		}
		return 0
	}
	if s.project < 0 {
		s.project = l.start
	}
	s.section = plainSection
	if closer != "" {
		if next = s.past(l.at, closer); next > 0 {
			return next
		}
	}
	if s.memory != endlessMemory {
		s.memory = kind
	}
	return l.next
}

// afterMemory reads the untagged facts that clients put after a memory file that nothing closes.
func (s *scanner) afterMemory(l line) (next int) {
	if strings.HasPrefix(l.text, "gitStatus: ") {
		return s.gitStatus(l)
	}
	if filledLineAt(s.text, l.next).pastEnd() {
		// No file that people keep ends in the time to the second.
		if v, ok := s.nextValue(l, l.at); ok && v.has&hasSeconds != 0 && v.certainty() == strong {
			s.values(l)
		}
		return 0
	}
	if !strings.HasPrefix(l.text, "Current date") {
		return 0
	}
	directory := lineAt(s.text, l.next)
	if !strings.HasPrefix(directory.text, "Current working directory: ") {
		return 0
	}
	s.values(l)
	s.add(s.block(environmentFact(), directory.start, directory.next))
	return directory.next
}

// isProjectHeading reports whether a line is a heading that people put over one project's rules.
// It says nothing of where they end, so facts are still looked for under it.
func isProjectHeading(text string) bool {
	title, ok := strings.CutPrefix(strings.TrimLeft(text, "#"), " Project ")
	switch strings.ToLower(title) {
	case "instructions", "rules", "context", "memory", "guidelines", "conventions":
		return ok
	}
	return false
}
