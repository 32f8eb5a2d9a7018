package facts

import (
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// maxHeading is the length in bytes past which a line is no heading.
const maxHeading = 200

// section is what the last heading says about the lines under it.
type section uint8

const (
	plainSection section = iota
	contextSection
	exampleSection   // up to the next heading
	exampleParagraph // up to the next blank line
)

// scanner reads a text once, line by line. Its methods that recognise a shape take the shape's first line,
// and return where to read on, or 0 if the shape is not there.
type scanner struct {
	text string
	tool bool // the text is a tool's description

	facts       []conv.Fact
	cuts        []cut
	environment int             // index of the one fact that gathers the environment, or -1
	report      strings.Builder // its text, which dates and rules may interrupt
	doubtful    []find          // adjacent finds that count only if a fact or the end of the text follows

	first    int  // where the first line ends
	previous line // the last line read that is not blank
	section  section
	project  int    // where the first memory file starts, or -1
	memory   memory // the kind of memory file being read

	hint     int             // the next offset at which a date, time or id may stand
	rejected int             // the end of the last entries that turned out to be no list of facts
	unclosed map[string]bool // delimiters that the rest of the text lacks
}

// find is a fact that is not recorded yet.
type find struct {
	cut
	conv.Fact
}

func scan(text string, tool bool) *scanner {
	s := &scanner{text: text, tool: tool, environment: -1, project: -1, hint: -1}
	l := filledLineAt(text, len(text)-len(strings.TrimPrefix(text, byteOrderMark)))
	s.first = l.next
	for !l.pastEnd() {
		next := s.read(l)
		s.previous = l
		l = filledLineAt(text, max(next, l.next))
	}
	if n := len(s.doubtful); n > 0 && skipBlankLines(text, s.doubtful[n-1].end) == len(text) {
		s.settleAtEdge()
	}
	return s
}

// read looks at one line that is not blank.
func (s *scanner) read(l line) (next int) {
	if s.section == exampleParagraph && l.start > s.previous.next && !isHeading(s.previous.text) {
		s.section = plainSection
	}
	if next = s.delimited(l); next > 0 {
		return next
	}
	if !s.tool {
		if s.remark(l) {
			return l.next
		}
		if next = s.memoryFile(l); next > 0 {
			return next
		}
		if s.memory != noMemory {
			return s.afterMemory(l)
		}
		if next = s.gitStatus(l); next > 0 {
			return next
		}
		if s.environmentLine(l) {
			return l.next
		}
	}
	if isHeading(l.text) {
		if next = s.heading(l); next > 0 {
			return next
		}
	}
	s.values(l)
	return l.next
}

// delimited reads what a fence or a tag opens.
func (s *scanner) delimited(l line) (next int) {
	switch l.text[0] {
	case '`', '~':
		return s.fence(l)
	case '<':
		return s.tagged(l)
	}
	return 0
}

// fence passes over a code block, which holds examples unless it is a report from git.
func (s *scanner) fence(l line) (next int) {
	if !hasAnyPrefix(l.text, "```", "~~~") || strings.Contains(strings.TrimLeft(l.text, "`"), "```") {
		return 0
	}
	if next = s.gitFence(l); next > 0 {
		return next
	}
	const longest = 8 // bounds the number of delimiters that can be searched for in vain
	return s.past(l.next, l.text[:min(skip(l.text, 0, l.text[:1]), longest)])
}

func (s *scanner) tagged(l line) (next int) {
	switch name := tagName(l.text); name {
	case "":
		if strings.HasPrefix(l.text, "</") {
			s.section = plainSection
		}
	case "example", "examples", "good-example", "bad-example", "good_example", "bad_example", "sample", "document", "documents":
		return s.past(l.at, "</"+name+">")
	case "available_skills", "available-skills", "skills":
		return s.taggedList(l, name, skills)
	case "available_agents", "available-agents", "available_subagents", "agents", "subagents":
		return s.taggedList(l, name, agents)
	case "env", "environment", "environment_context", "environment_details", "system_info", "system_information":
		return s.environmentBlock(l, name)
	case "cwd", "model":
		return s.environmentElement(l, name)
	case "git_status", "git-status", "gitStatus":
		return s.gitElement(l, name)
	}
	return 0
}

// past returns the start of the line after the next delimiter, or 0 if there is none.
func (s *scanner) past(from int, delimiter string) int {
	if s.unclosed[delimiter] {
		return 0
	}
	n := strings.Index(s.text[from:], delimiter)
	if n < 0 {
		if s.unclosed == nil {
			s.unclosed = map[string]bool{}
		}
		s.unclosed[delimiter] = true
		return 0
	}
	return lineAt(s.text, from+n).next
}

// isHeading reports whether a line may introduce what follows it.
func isHeading(text string) bool {
	if text == "" || len(text) > maxHeading {
		return false
	}
	last := text[len(text)-1]
	return text[0] == '#' || last == ':' || strings.HasSuffix(text, "：") ||
		text[0] == '*' && last == '*' || text[0] == '[' && last == ']' ||
		text[0] == '<' && strings.IndexByte(text, '>') == len(text)-1 && text[1] != '/'
}

// heading notes what kind of section starts at l, and reads the list that it may hold.
func (s *scanner) heading(l line) (next int) {
	name := title(l.text)
	switch {
	case containsAny(name, "example", "e.g.", "示例", "例如"):
		if l.text[0] == '#' || strings.Contains(name, "examples") {
			s.section = exampleSection
		} else if s.section != exampleSection {
			s.section = exampleParagraph
		}
		return 0
	case isContextTitle(name):
		s.section = contextSection
	case l.text[0] == '#' || s.section == contextSection:
		s.section = plainSection
	}
	if s.inExample() && !strings.HasPrefix(name, "available") {
		return 0
	}
	return s.markdownList(l, name)
}

func (s *scanner) inExample() bool {
	return s.section == exampleSection || s.section == exampleParagraph
}

// mayFollowExamples reports whether l may have been added after the examples, and not be one of them.
func (s *scanner) mayFollowExamples(l line) bool {
	return s.section == exampleSection && !isHeading(s.previous.text) && (l.start > s.previous.next || s.followsDoubt(l.start))
}

func isContextTitle(name string) bool {
	for _, prefix := range []string{"current ", "runtime ", "session ", "system ", "temporal ", "request ", "your "} {
		name = strings.TrimPrefix(name, prefix)
	}
	switch name {
	case "context", "environment", "env", "runtime", "session", "info", "information", "metadata",
		"environment context", "environment details", "environment info", "environment information",
		"context information", "date and time", "date & time", "环境", "环境信息", "上下文", "系统信息":
		return true
	}
	return false
}

// add records a fact, and with it the doubtful ones that it stands beside.
func (s *scanner) add(f find) {
	if n := len(s.doubtful); n > 0 && s.adjacent(s.doubtful[n-1].end, f.start) {
		s.settle()
	}
	s.doubtful = s.doubtful[:0]
	s.record(f)
}

// doubt records a fact with a weak label if its place speaks for it, and otherwise waits for what follows.
func (s *scanner) doubt(f find) {
	if s.section == contextSection || s.followsFact(f.start) {
		s.add(f)
		return
	}
	if !s.followsDoubt(f.start) {
		s.doubtful = s.doubtful[:0]
	}
	s.doubtful = append(s.doubtful, f)
	if s.doubtful[0].start < s.first && f.Timely {
		s.settle()
	}
}

// settleAtEdge accepts the doubtful finds that end the text, if a date or time is among them.
func (s *scanner) settleAtEdge() {
	for _, f := range s.doubtful {
		if f.Timely {
			s.settle()
			return
		}
	}
}

func (s *scanner) settle() {
	for _, f := range s.doubtful {
		s.record(f)
	}
	s.doubtful = s.doubtful[:0]
}

func (s *scanner) record(f find) {
	f.start = max(f.start, s.covered())
	f.fact = len(s.facts)
	if f.Key == environmentKey {
		if s.environment < 0 {
			s.environment = f.fact
		}
		f.fact = s.environment
		if f.with == "" {
			s.report.WriteString(s.text[f.start:f.end])
		} else {
			s.report.WriteString(f.Text + "\n")
		}
	}
	if f.fact == len(s.facts) {
		s.facts = append(s.facts, f.Fact)
	}
	s.cuts = append(s.cuts, f.cut)
}

// covered returns where the last recorded cut ends.
func (s *scanner) covered() int {
	if len(s.cuts) == 0 {
		return 0
	}
	return s.cuts[len(s.cuts)-1].end
}

func (s *scanner) followsFact(start int) bool {
	return len(s.cuts) > 0 && s.adjacent(s.covered(), start)
}

func (s *scanner) followsDoubt(start int) bool {
	return len(s.doubtful) > 0 && s.adjacent(s.doubtful[len(s.doubtful)-1].end, start)
}

// adjacent reports whether no blank line and no more than a few words of one line lie between two offsets.
func (s *scanner) adjacent(end, start int) bool {
	const longestLabel = 32
	return start <= end || start-end <= longestLabel && !strings.Contains(s.text[end:start], "\n") && s.text[end-1] != '\n'
}

// block returns a find for the whole lines from start to end.
func (s *scanner) block(fact conv.Fact, start, end int) find {
	fact.Text = strings.TrimSpace(s.text[start:end])
	return find{cut{start: start, end: end, lines: true}, fact}
}
