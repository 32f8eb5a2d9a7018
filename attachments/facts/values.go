package facts

import (
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// value is a date, a time or an id with the label before it. Its offsets are in the scanner's text.
type value struct {
	start, end int
	has        parts // 0 for an id
	label      label
}

// values reads the dates, times and ids in a line.
func (s *scanner) values(l line) {
	if s.hint < l.at {
		s.hint = nextHint(s.text, l.at)
	}
	from := l.at
	if !strings.HasPrefix(l.text, "Today") { // which needs no digit: "Today is Monday"
		if s.hint >= l.next {
			return
		}
		const reach = 48 // how far before its first hint a value may start
		from += strings.LastIndexByte(s.text[from:max(s.hint-reach, from)], ' ') + 1
	}
	for v, ok := s.nextValue(l, from); ok; v, ok = s.nextValue(l, v.end) {
		switch f, sure := s.judge(l, v); {
		case sure == noFact:
		case s.tool:
			if sure == strong && f.Pace == conv.Daily && (!s.inExample() || s.mayFollowExamples(l)) {
				f.cut = cut{start: v.start, end: v.end, with: pointer}
				s.add(f)
			}
		case s.inExample():
			if f.lines && s.mayFollowExamples(l) {
				s.doubt(f)
			}
		case sure == strong || v.has&hasSeconds != 0:
			s.add(f)
		default:
			s.doubt(f)
		}
	}
}

// soleValue returns the fact of a line that is one labelled date, time or id.
func (s *scanner) soleValue(l line) (find, bool) {
	if len(l.text) > maxLabel+maxStamp || nextHint(l.text, 0) == len(l.text) && !strings.HasPrefix(l.text, "Today") {
		return find{}, false
	}
	v, ok := s.nextValue(l, l.at)
	if !ok {
		return find{}, false
	}
	f, sure := s.judge(l, v)
	return f, sure != noFact && f.lines && f.start == l.start
}

// nextHint returns the first offset from at on that may be part of a date, a time or an id. It tests eight
// bytes at a time for 0x30 to 0x3F, which are the digits and what ends a label.
func nextHint(text string, at int) int {
	const ones = 0x0101010101010101
	for at < len(text) {
		if at+8 <= len(text) {
			b := text[at : at+8]
			word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
				uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
			word = word&(0xF0*ones) ^ 0x30*ones
			hits := (word - ones) &^ word & (0x80 * ones)
			if hits == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(hits) / 8
		}
		if isHint(text, at) {
			return at
		}
		at++
	}
	return at
}

func isHint(text string, at int) bool {
	if c := text[at]; c == ':' || c == '=' || c == '>' {
		before := strings.TrimRight(text[max(at-8, 0):at], "*")
		n := len(before)
		return n > 3 && (before[n-2]|0x20 == 'i' && before[n-1]|0x20 == 'd' || before[n-3:] == "day" || before[n-3:] == "eek")
	}
	if !isDigit(text[at]) || at+1 == len(text) {
		return false
	}
	// A short number by itself numbers a step, or counts something.
	rest := text[at+1:]
	switch c := rest[0]; {
	case isLetter(c), c >= utf8.RuneSelf:
		return true
	case isDigit(c):
		return len(rest) > 2 && isDigit(rest[1]) && isDigit(rest[2])
	case c == ' ':
		return len(rest) > 2 && rest[2]|0x20 == 'm' && (rest[1]|0x20 == 'a' || rest[1]|0x20 == 'p')
	case c == '.':
		return len(rest) > 3 && isDigit(rest[1]) && rest[3] == '.'
	default:
		return (c == ':' || c == '/' || c == '-') && len(rest) > 1 && isWordByte(rest[1])
	}
}

// nextValue returns the first stamp or id in l that starts at from or later.
func (s *scanner) nextValue(l line, from int) (value, bool) {
	text := s.text[:l.end()]
	for at := from; at < len(text); {
		r, end := wordAt(text, at)
		if r&(month|weekday) != 0 || isDigit(text[at]) {
			if length, has := readStamp(text[at:]); length > 0 {
				return value{start: at, end: at + length, has: has, label: s.labelBefore(l, at)}, true
			}
		}
		if r&idNoun != 0 && !s.tool {
			if start, to := idAfter(text, end); to > start {
				return value{start: start, end: to, label: s.labelBefore(l, start)}, true
			}
		}
		for end < len(text) && isDigit(text[end]) && text[at] < utf8.RuneSelf {
			end++
		}
		at = max(end, at+1)
	}
	return value{}, false
}

// labelBefore reads the label of the value at start, which is on the line above if the value opens its own.
func (s *scanner) labelBefore(l line, start int) label {
	from := l.at
	if start == l.at && isHeading(s.previous.text) && s.previous.start >= s.covered() && s.previous.next <= l.start {
		from = s.previous.at
	}
	found := readLabel(s.text[from:start])
	found.start += from
	for i := range found.words {
		found.starts[i] += from
	}
	return found
}

// idAfter returns the range of the id that follows a label ending at at. An ordinary word is no id.
func idAfter(text string, at int) (start, end int) {
	const gap = " *`\"':：=>"
	start = skip(text, at, gap)
	if strings.HasPrefix(text[start:], "is ") || strings.HasPrefix(text[start:], "is:") {
		start = skip(text, start+len("is"), gap)
	}
	for end = start; end < len(text) && end-start < maxStamp; end++ {
		if c := text[end]; !isWordByte(c) && !strings.ContainsRune("-_.:=", rune(c)) {
			break
		}
	}
	id := strings.TrimRight(text[start:end], ".:")
	mixedCase := len(id) >= 8 && id[1:] != strings.ToLower(id[1:]) && id != strings.ToUpper(id)
	// Random letters and digits are now and then all letters.
	alone := len(id) >= 6 && end == len(text) && strings.ContainsAny(text[at:start], ":=") && !describesField(id)
	if !strings.ContainsAny(id, "0123456789") && !mixedCase && !alone && (len(id) < 6 || !isHex(id)) {
		return start, start
	}
	return start, start + len(id)
}

func describesField(word string) bool {
	switch strings.ToLower(word) {
	case "required", "optional", "mandatory", "string", "integer", "number", "unique", "secret", "private", "confidential", "hidden":
		return true
	}
	return false
}
