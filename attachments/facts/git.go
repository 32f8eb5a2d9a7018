package facts

import (
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

func gitFact() conv.Fact { return conv.Fact{Key: "git status", Label: "git status", Pace: conv.Daily} }

// gitStatus reads a report from git under a label that says it is one.
func (s *scanner) gitStatus(l line) (next int) {
	if s.inExample() || !opensGitStatus(l.text) {
		return 0
	}
	end := s.gitLines(l.next)
	if first := filledLineAt(s.text, l.next); end == l.next && strings.HasPrefix(first.text, "```") {
		if last := filledLineAt(s.text, s.gitLines(first.next)); last.text == "```" {
			end = last.next
		}
	}
	// A label with nothing under it is a clean tree, unless it heads rules about git.
	if end == l.next && isHeading(l.text) && !s.endsSection(l, filledLineAt(s.text, end)) &&
		(l.text[0] == '#' || lineAt(s.text, end).text != "") {
		return 0
	}
	s.add(s.block(gitFact(), l.start, end))
	return end
}

func opensGitStatus(text string) bool {
	if strings.HasPrefix(text, "gitStatus: This is the git status") {
		return true
	}
	if first := initial(text); len(text) > maxHeading || first != 'g' && first != 'c' && first != 'o' {
		return false
	}
	if branch, ok := strings.CutPrefix(text, "On branch "); ok {
		return isToken(branch)
	}
	text, _ = unbulleted(text)
	label, value := field(text)
	if label == "" && isHeading(text) {
		label = text
	}
	switch title(label) {
	case "git status", "gitstatus", "current git status":
		return value == "" || isGitLine(value)
	case "current branch", "git branch", "current git branch":
		return isToken(value)
	}
	return false
}

// gitLines returns the end of the lines of git's output that start at from.
func (s *scanner) gitLines(from int) (end int) {
	end = from
	files := false // under a heading of the long format, which indents bare file names
	for l := filledLineAt(s.text, from); !l.pastEnd(); l = filledLineAt(s.text, l.next) {
		if !isGitLine(l.text) && (!files || l.indent() == 0 || l.start != end) {
			break
		}
		files = l.indent() > 0 && files || hasAnyPrefix(l.text, "Untracked files:", "Changes ", "Unmerged paths:")
		end = l.next
	}
	return end
}

// isGitLine reports whether text is a line of git status or git log --oneline, or a label between them.
func isGitLine(text string) bool {
	switch strings.ToLower(text) {
	case "status:", "recent commits:", "clean", "(clean)", "dirty", "no changes", "(no changes)", "working tree clean",
		"untracked files:", "changes to be committed:", "changes not staged for commit:", "unmerged paths:", "no commits yet":
		return true
	}
	if hasAnyPrefix(text, "Your branch is up to date with '", "Your branch is ahead of '", "Your branch is behind '", "Your branch and '",
		"HEAD detached ", "nothing to commit", "nothing added to commit",
		"no changes added to commit", `(use "git `, "... (truncated", "Git user: ") {
		return true
	}
	if hasAnyPrefix(text, "On branch ", "Current branch:", "Main branch") {
		_, branch, _ := strings.Cut(strings.Replace(text, "On branch ", ":", 1), ":")
		return !strings.Contains(strings.TrimSpace(branch), " ")
	}
	code, rest, _ := strings.Cut(text, " ")
	if rest = strings.TrimSpace(rest); rest == "" {
		return false
	}
	if code == "##" {
		return strings.Contains(rest, "...") || rest == "main" || rest == "master" || isToken(rest) && strings.Contains(rest, "/")
	}
	if len(code) <= 2 && strings.Trim(code, "MADRCUT?!") == "" {
		return isToken(rest) || rest[0] == '"' || strings.Contains(rest, " -> ")
	}
	return len(code) >= 7 && len(code) <= 40 && isHex(code)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// gitFence reads a code block in which every line starts with "git:".
func (s *scanner) gitFence(open line) (next int) {
	l := lineAt(s.text, open.next)
	for strings.HasPrefix(l.text, "git:") {
		l = lineAt(s.text, l.next)
	}
	if s.tool || l.start == open.next || l.text != "```" {
		return 0
	}
	f := s.block(gitFact(), open.start, l.next)
	if s.previous.next == open.start && strings.HasPrefix(s.previous.text, "Git ") {
		// The line above stays a rule, but its warning that commit messages are untrusted must travel with them.
		f.Text = s.previous.text + "\n" + f.Text
	}
	s.add(f)
	return l.next
}

// gitElement reads a tag that holds nothing but git's output.
func (s *scanner) gitElement(open line, name string) (next int) {
	if s.tool || s.memory != noMemory || open.text != "<"+name+">" {
		return 0
	}
	l := filledLineAt(s.text, s.gitLines(open.next))
	if l.text != "</"+name+">" {
		return 0
	}
	s.add(s.block(gitFact(), open.start, l.next))
	return l.next
}
