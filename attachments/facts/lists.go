package facts

import (
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// The kinds of list. Each is its fact's key and label.
const (
	skills        = "skills"
	agents        = "agents"
	deferredTools = "deferred tools"
	namespaces    = "tool namespaces"
)

// maxIntroduction is how many lines of instructions may stand between a heading and its list.
const maxIntroduction = 6

func listFact(kind string, items []conv.Item) conv.Fact {
	return conv.Fact{Key: kind, Label: kind, Pace: conv.Steady, Items: items}
}

// taggedList reads a tag that holds entries and nothing else.
func (s *scanner) taggedList(open line, name, kind string) (next int) {
	explicit := strings.HasPrefix(name, "available")
	if s.memory != noMemory && name != "available_skills" {
		return 0
	}
	at := open.at + len(name) + len("<>")
	if s.text[at-1] != '>' {
		return 0
	}
	items, end := s.elements(at)
	if len(items) == 0 && at == open.end() {
		items, end = s.entries(filledLineAt(s.text, open.next), explicit)
		if l := filledLineAt(s.text, end); len(items) == 0 && saysNone(l.text) {
			end = l.next
		}
	}
	closer := lineAt(s.text, skip(s.text, end, " \t\r\n"))
	if closer.text != "</"+name+">" {
		return 0
	}
	f := s.block(listFact(kind, items), open.start, closer.next)
	if s.tool {
		f.cut = cut{start: open.at, end: closer.end(), with: pointer}
	}
	s.add(f)
	return closer.next
}

// elements reads the <skill> or <agent> elements that start at from.
func (s *scanner) elements(from int) (items []conv.Item, end int) {
	for end = from; ; {
		start := skip(s.text, end, " \t\r\n")
		tag := tagName(s.text[start:])
		if tag != "skill" && tag != "agent" && tag != "subagent" {
			return items, end
		}
		length := elementLength(s.text[start:], tag)
		text := s.text[start : start+length]
		name, ok := element(text, "name")
		if !ok {
			_, rest, _ := strings.Cut(text, ` name="`)
			name, _, ok = strings.Cut(rest, `"`)
		}
		if !ok {
			return items, end
		}
		items, end = append(items, conv.Item{Name: name, Text: text}), start+length
	}
}

// elementLength measures the element that text starts with. It is 0 if the next such element starts first.
func elementLength(text, tag string) int {
	for at, first := 1, true; ; at, first = at+1, false {
		n := strings.IndexByte(text[at:], '>')
		if n < 0 {
			return 0
		}
		at += n
		head := text[:at]
		if first && strings.HasSuffix(head, "/") {
			return at + 1
		}
		if rest, ok := strings.CutSuffix(head, tag); ok && strings.HasSuffix(rest, "</") {
			return at + 1
		}
		if strings.HasSuffix(head, "skills") || strings.HasSuffix(head, "agents") {
			return 0
		}
	}
}

// listKind says what a heading announces. It is explicit if it cannot mean a persona's abilities.
func listKind(name string) (kind string, explicit bool) {
	switch {
	case strings.HasPrefix(name, "available agent types"):
		return agents, true
	case containsAny(name, "skill", "技能", "スキル"):
		kind = skills
	case containsAny(name, "agent", "智能体", "エージェント"):
		kind = agents
	case strings.HasPrefix(name, "available deferred") && strings.HasSuffix(name, " tools"):
		return deferredTools, true
	case strings.HasPrefix(name, "namespaces of tools"):
		return namespaces, true
	default:
		return "", false
	}
	plural := false
	for word := range strings.FieldsSeq(name) {
		switch strings.Trim(word, "(),.") {
		case "skills", "agents", "subagents", "sub-agents", "技能", "技能列表", "智能体", "スキル", "エージェント":
			plural = true
		case "可用技能", "可用的技能", "可用智能体", "利用可能なスキル":
			plural, explicit = true, true
		case "available", "installed", "registered", "loaded", "enabled", "delegate", "load", "invoke", "access":
			explicit = true
		case "list", "catalog", "catalogue", "library", "directory", "types":
			plural = true
		case "skill", "agent", "subagent", "the", "following", "these", "are", "here", "is", "a", "of", "you", "your",
			"have", "can", "may", "to", "use", "for", "currently", "custom", "specialized", "specialist", "tasks", "with", "tool", "this":
		default:
			return "", false
		}
	}
	if !plural {
		return "", false
	}
	return kind, explicit
}

// markdown is a list of entries under a heading.
type markdown struct {
	kind     string
	explicit bool
	heading  line
	lead     line // the heading, or the last line of the instructions between it and the entries
	items    []conv.Item
	end      int  // where the entries end, or the words that say there are none
	after    line // the next line that is not blank
	closed   bool // nothing more stands under the heading
}

// markdownList reads the entries under a heading that announces skills or agents.
func (s *scanner) markdownList(heading line, name string) (next int) {
	m := markdown{heading: heading}
	if m.kind, m.explicit = listKind(name); m.kind == "" || heading.start < s.rejected {
		return 0
	}
	if lead := s.introduction(heading); !s.listAfter(&m, lead) && (lead == heading || !s.listAfter(&m, heading)) {
		return 0
	}
	f := s.block(listFact(m.kind, m.items), m.lead.next, m.end)
	if m.lead == heading {
		f.Text = strings.TrimSpace(s.text[heading.start:m.end])
	} else {
		f.Text = strings.TrimSpace(heading.text + "\n" + f.Text)
	}
	switch {
	case s.tool:
		f.cut = cut{start: m.lead.end(), end: m.after.start, with: "\n" + pointer}
		if !m.after.pastEnd() {
			f.with += "\n\n"
		}
	case m.closed && m.lead == heading && m.kind != namespaces: // whose heading says how to use them
		f.start = heading.start
	default:
		// The heading stays for the rules under it, and so does one blank line, however long the list is.
		f.end, f.lines = m.after.start, false
		spaced := m.closed || m.after.start > m.end || lineAt(s.text, m.lead.next).text == ""
		if spaced && !m.after.pastEnd() && !strings.HasPrefix(m.after.text, "</") {
			f.with = s.text[skip(s.text, m.lead.end(), " \t"):m.lead.next]
		}
	}
	s.section = plainSection
	s.add(f)
	return m.after.start
}

// listAfter reads into m what follows lead, and reports whether that is a list, full or empty.
func (s *scanner) listAfter(m *markdown, lead line) bool {
	first := filledLineAt(s.text, lead.next)
	m.lead = lead
	if m.items, m.end = s.entries(first, m.explicit); len(m.items) == 0 {
		if m.end = lead.next; saysNone(first.text) {
			m.end = first.next
		}
	}
	m.after = filledLineAt(s.text, m.end)
	m.closed = s.endsSection(m.heading, m.after)
	if _, bulleted := unbulleted(m.after.text); bulleted && (len(m.items) == 0 || m.after.start == m.end) {
		s.rejected = m.end
		return false // a list of something else, perhaps of rules
	}
	if m.end > lead.next {
		return true
	}
	// An empty list leaves its section empty, or a hole in it. Anything else is a heading over prose.
	gap := lineAt(s.text, m.end)
	hole := gap.next < m.after.start || (s.tool || m.after.pastEnd()) && m.end < m.after.start
	switch {
	case lead != m.heading:
		return isHeading(lead.text) && (m.closed || hole) || hole && containsAny(lead.text, "these", "following", "below", "available")
	case m.closed:
		return true
	}
	return hole && (m.explicit || strings.Contains(m.after.text, strings.TrimSuffix(m.kind, "s")))
}

// remark reads what a client says in place of a list, or of the entries that it left out.
func (s *scanner) remark(l line) bool {
	if strings.HasPrefix(l.text, "No skills ") && saysNone(l.text) && strings.Contains(s.previous.text, "skill") {
		s.add(s.block(listFact(skills, nil), l.start, l.next))
		return true
	}
	const omitted = " additional tools omitted. "
	if !isDigit(l.text[0]) {
		return false
	}
	count := skip(l.text, 0, "0123456789")
	if !strings.HasPrefix(l.text[count:], omitted) {
		return false
	}
	f := s.block(listFact("unlisted tools", nil), l.at, l.at+count+len(omitted))
	f.lines = false
	s.add(f)
	return true
}

// introduction returns the last line of the plain instructions between a heading and its entries.
func (s *scanner) introduction(heading line) line {
	if heading.text[0] != '#' {
		return heading
	}
	lead := heading
	for range maxIntroduction {
		l := filledLineAt(s.text, lead.next)
		if _, bulleted := unbulleted(l.text); bulleted || saysNone(l.text) || s.endsSection(heading, l) ||
			hasAnyPrefix(l.text, "#", "<", "```") {
			break
		}
		if isHeading(l.text) {
			if kind, _ := listKind(title(l.text)); kind != "" || !containsAny(l.text, "skills", "agents", "following", "these") {
				return heading
			}
			return l
		}
		lead = l
	}
	return lead
}

// endsSection reports whether nothing more stands under heading from l on.
func (s *scanner) endsSection(heading, l line) bool {
	if depth := skip(l.text, 0, "#"); depth > 0 {
		return heading.text[0] != '#' || depth <= skip(heading.text, 0, "#")
	}
	if l.pastEnd() || hasAnyPrefix(l.text, "</", "<!--", "---") {
		return true
	}
	_, isFact := s.soleValue(l)
	return isFact || statesEnvironment(l.text) == strong
}
