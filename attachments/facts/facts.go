// Package facts tells facts from rules in the text of a system block or a tool description.
//
// A fact is true for now: the date, the working directory, the list of skills. Everything else is a rule.
// Taking a rule for a fact would cost it its authority, while missing a fact costs only money, so what is
// in doubt stays a rule.
//
// The package is pure. It reads no clock, file or setting, and imports only conv.
package facts

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// pointer stands where taking a value out would leave a broken sentence.
const pointer = "(see <system-reminder>)"

// Finder finds facts. It is safe for concurrent use.
type Finder struct {
	patterns []*regexp.Regexp
}

// NewFinder returns a Finder that also takes each match of patterns in a system block for a Restless fact.
func NewFinder(patterns []*regexp.Regexp) *Finder {
	return &Finder{patterns: slices.Clone(patterns)}
}

// InSystem finds the facts in one system block.
func (f *Finder) InSystem(text string) Found {
	s := scan(text, false)
	for i, pattern := range f.patterns {
		s.matches(pattern, "pattern "+strconv.Itoa(i+1))
	}
	return s.found()
}

// InTool finds lists of agents and skills, and the current date or year, in a tool's description.
func (f *Finder) InTool(description string) Found {
	return scan(description, true).found()
}

// ReportsEnvironment reports whether a user message is the client's own <environment_context> report.
func ReportsEnvironment(userText string) bool {
	text := strings.TrimSpace(userText)
	return strings.HasPrefix(text, "<environment_context>") && strings.HasSuffix(text, "</environment_context>")
}

// Found is a text with its facts told from its rules.
type Found struct {
	// Facts are sealed, and in the order of the text.
	Facts []conv.Fact

	text    string
	cuts    []cut // in order and disjoint
	project int   // where project rules begin in text, if hasProject
	// hasProject keeps the zero Found meaningful.
	hasProject bool
}

// cut is a range of the text that belongs to a fact. A fact may have several.
type cut struct {
	start, end int
	fact       int    // index into Facts
	with       string // what takes its place
	lines      bool   // whole lines, whose paragraph may vanish with them
}

// Rules returns the text without the facts for which move is true (nil: all), and the offset in it where
// project-specific rules begin, or -1. A text that holds nothing but facts leaves the empty string.
func (f Found) Rules(move func(conv.Fact) bool) (text string, project int) {
	project = -1
	moved := make([]bool, len(f.Facts))
	for i, fact := range f.Facts {
		moved[i] = move == nil || move(fact)
	}
	if !slices.Contains(moved, true) {
		if f.hasProject {
			project = f.project
		}
		return f.text, project
	}
	var out strings.Builder
	out.Grow(len(f.text))
	at := 0
	keep := func(end int) {
		if f.hasProject && project < 0 && f.project < end {
			project = out.Len() + max(f.project-at, 0)
		}
		out.WriteString(f.text[min(at, end):end])
	}
	endsInFact := false
	for _, c := range f.cuts {
		if !moved[c.fact] {
			continue
		}
		keep(c.start)
		out.WriteString(c.with)
		at = max(at, c.end)
		// A paragraph of facts takes its blank lines along, so that its absence leaves the same rules.
		if c.lines && endsParagraph(out.String()) {
			at = skipBlankLines(f.text, at)
		}
		endsInFact = c.lines
	}
	if endsInFact && skipBlankLines(f.text, at) == len(f.text) {
		text = strings.TrimRight(out.String(), "\r\n")
		return text, min(project, len(text))
	}
	keep(len(f.text))
	return out.String(), project
}

// endsParagraph reports whether text is empty or ends in a blank line.
func endsParagraph(text string) bool {
	text = text[max(len(text)-maxHeading, 0):]
	text = strings.TrimRight(strings.TrimSuffix(text, "\n"), " \t\r")
	return text == "" || text[len(text)-1] == '\n'
}

// found puts the facts in order, gives each a key of its own and seals it.
func (s *scanner) found() Found {
	found := Found{text: s.text, cuts: s.cuts, project: s.project, hasProject: s.project >= 0}
	if len(s.cuts) == 0 {
		return found
	}
	if s.environment >= 0 {
		s.facts[s.environment].Text = strings.TrimSpace(s.report.String())
	}
	found.Facts = make([]conv.Fact, 0, len(s.facts))
	places := make([]int, len(s.facts)) // counted from 1
	uses := map[string]int{}
	for i, c := range s.cuts {
		if places[c.fact] == 0 {
			fact := s.facts[c.fact]
			uses[fact.Key]++
			if n := uses[fact.Key]; n > 1 {
				fact.Key += "#" + strconv.Itoa(n)
			}
			found.Facts = append(found.Facts, fact.Sealed())
			places[c.fact] = len(found.Facts)
		}
		s.cuts[i].fact = places[c.fact] - 1
	}
	return found
}

// matches adds a fact for each match of pattern, less what already belongs to another fact.
func (s *scanner) matches(pattern *regexp.Regexp, key string) {
	taken := s.cuts
	s.cuts = nil
	covered := 0
	for _, match := range pattern.FindAllStringIndex(s.text, -1) {
		start, end := match[0], match[1]
		text := strings.TrimSpace(s.text[start:end])
		if text == "" {
			continue
		}
		piece := cut{fact: len(s.facts), with: pointer}
		s.facts = append(s.facts, conv.Fact{Key: key, Label: "context", Pace: conv.Restless, Text: text})
		if from, to, ok := wholeLines(s.text, start, end); ok {
			start, end, piece.with, piece.lines = from, to, "", true
		}
		for start = max(start, covered); start < end; start = max(start, covered) {
			piece.start, piece.end = start, end
			if len(taken) > 0 {
				piece.end = min(end, taken[0].start)
			}
			if piece.start < piece.end {
				s.cuts, covered = append(s.cuts, piece), piece.end
				continue
			}
			s.cuts, covered, taken = append(s.cuts, taken[0]), taken[0].end, taken[1:]
		}
	}
	s.cuts = append(s.cuts, taken...)
}
