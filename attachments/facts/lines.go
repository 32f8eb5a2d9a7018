package facts

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// line is one line of a text. Past the end of the text it is empty, with start equal to next.
type line struct {
	start, next int    // next is where the following line starts
	at          int    // where text starts
	text        string // without the space around it
}

func lineAt(text string, start int) line {
	next := len(text)
	if n := strings.IndexByte(text[start:], '\n'); n >= 0 {
		next = start + n + 1
	}
	at := start
	for at < next && isSpace(text[at]) {
		at++
	}
	return line{start: start, next: next, at: at, text: trimRight(text[at:next])}
}

// filledLineAt returns the first line from start on that is not blank.
func filledLineAt(text string, start int) line { return lineAt(text, skipBlankLines(text, start)) }

func (l line) end() int      { return l.at + len(l.text) }
func (l line) indent() int   { return l.at - l.start }
func (l line) pastEnd() bool { return l.start == l.next }
func isSpace(c byte) bool    { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
func isDigit(c byte) bool    { return c-'0' < 10 }
func isLetter(c byte) bool   { return (c|0x20)-'a' < 26 }
func isWordByte(c byte) bool { return isDigit(c) || isLetter(c) }

func trimRight(text string) string {
	for text != "" && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// skip returns the first offset from at on whose character is not in set.
func skip(text string, at int, set string) int {
	return len(text) - len(strings.TrimLeft(text[at:], set))
}

// skipBlankLines returns the start of the first line from at on that is not blank, or the end of the text.
func skipBlankLines(text string, at int) int {
	for i := at; i < len(text); i++ {
		if text[i] == '\n' {
			at = i + 1
		} else if !isSpace(text[i]) {
			return at
		}
	}
	return len(text)
}

// wholeLines widens a range to its lines, if they hold nothing else.
func wholeLines(text string, start, end int) (from, to int, ok bool) {
	from, to = len(strings.TrimRight(text[:start], " \t")), end
	if text[end-1] != '\n' {
		if to = skip(text, end, " \t\r"); to < len(text) {
			if text[to] != '\n' {
				return 0, 0, false
			}
			to++
		}
	}
	return from, to, from == 0 || text[from-1] == '\n'
}

// unbulleted returns what follows the marker of a Markdown list item.
func unbulleted(text string) (rest string, ok bool) {
	n := 0
	for n < len(text) && n < 4 && isDigit(text[n]) {
		n++
	}
	switch {
	case n == len(text):
		return text, false
	case n > 0 && (text[n] == '.' || text[n] == ')'), n == 0 && (text[0] == '-' || text[0] == '*' || text[0] == '+'):
		n++
	case strings.HasPrefix(text, "•"):
		n = len("•")
	default:
		return text, false
	}
	if n == len(text) || text[n] != ' ' {
		return text, false
	}
	return text[skip(text, n, " "):], true
}

// initial returns the first ASCII letter of a line in lower case, or 0 if it does not start near one.
func initial(text string) byte {
	for i := range min(len(text), 8) {
		if isLetter(text[i]) {
			return text[i] | 0x20
		}
	}
	return 0
}

// title returns a heading, label or tag in lower case, without its decoration.
func title(text string) string {
	const marks = "#*_`:<>[]=- \t"
	text = strings.ToLower(strings.TrimSuffix(strings.Trim(text, marks), "："))
	return strings.ReplaceAll(text, "_", " ")
}

// tagName returns the name of the opening tag that text starts with, or "".
func tagName(text string) string {
	if len(text) < 3 || text[0] != '<' || !isLetter(text[1]) {
		return ""
	}
	n := 1
	for n < len(text) && (isWordByte(text[n]) || text[n] == '_' || text[n] == '-') {
		n++
	}
	if n == len(text) || text[n] != '>' && text[n] != ' ' && text[n] != '/' {
		return ""
	}
	return text[1:n]
}

// element returns the content of the first element of that name in text.
func element(text, name string) (content string, ok bool) {
	_, rest, _ := strings.Cut(text, "<"+name+">")
	content, _, ok = strings.Cut(rest, "</"+name+">")
	return strings.TrimSpace(content), ok
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// unspaced reports whether r is of a script whose words are not told apart by spaces alone.
func unspaced(r rune) bool {
	return r >= 0x3040 && r <= 0x9FFF || r >= 0xAC00 && r <= 0xD7AF
}

// inWord reports whether r is a letter of a script with spaces.
func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return isLetter(byte(r))
	}
	return !unspaced(r) && (unicode.IsLetter(r) || unicode.IsMark(r))
}

// wordEnd returns where the word that starts at at ends.
func wordEnd(text string, at int) int {
	for at < len(text) {
		r, size := utf8.DecodeRuneInString(text[at:])
		if !inWord(r) {
			break
		}
		at += size
	}
	return at
}
