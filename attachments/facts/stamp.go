package facts

import (
	"strings"
	"unicode/utf8"
)

// parts is a set of the things that a stamp tells.
type parts uint8

const (
	hasYear parts = 1 << iota
	hasMonth
	hasDay
	hasWeekday
	hasClock
	hasSeconds

	fullDate = hasYear | hasMonth | hasDay
)

// maxStamp is the length in bytes of the longest stamp.
const maxStamp = 128

// stamp reads a date, a time or both. Formats differ mostly in the order of their pieces, so it accepts any
// order, each piece once.
type stamp struct {
	text string
	has  parts
	at   int // how far it has read
	end  int // the end of the last piece that can end a stamp
}

// readStamp returns the length of the date or time that text starts with, and what it tells.
func readStamp(text string) (length int, has parts) {
	s := stamp{text: text[:min(len(text), maxStamp)]}
	var told parts
	for s.at < len(s.text) && s.piece() {
		if s.end == s.at {
			told = s.has
		}
		s.separator()
	}
	if told&(hasClock|hasWeekday|hasYear) == 0 && told != hasMonth|hasDay {
		return 0, 0
	}
	return s.end, told
}

// separator moves past what may stand between two pieces.
func (s *stamp) separator() {
	if rest := s.text[s.at:]; strings.HasPrefix(rest, ".") {
		// A full stop ends the sentence, unless it shortens a name or follows a number in an unfinished date.
		_, start := lastWord(s.text[:s.at])
		if s.has&fullDate == fullDate && !strings.HasPrefix(rest, ".,") || s.has&hasClock != 0 || s.at-start > 5 {
			return
		}
		s.at++
	}
	s.at = skip(s.text, s.at, " ,，\u00a0\u202f")
	if s.has&hasClock == 0 {
		s.at = skip(s.text, s.at, "-–—/_| ")
	}
}

// take accepts a piece that ends at end, unless the stamp has told that already.
func (s *stamp) take(p parts, end int) bool {
	if s.has&p != 0 {
		return false
	}
	s.has, s.at, s.end = s.has|p, end, end
	return true
}

func (s *stamp) piece() bool {
	switch c := s.text[s.at]; {
	case isDigit(c):
		return s.number()
	case s.has == 0:
	case c == '+' || c == '-':
		return s.offset()
	case c == '(' || c == '[' || strings.HasPrefix(s.text[s.at:], "（"):
		return s.aside()
	case strings.HasPrefix(s.text[s.at:], "m=+"): // Go's monotonic reading
		return s.take(0, skip(s.text, s.at+len("m=+"), "0123456789."))
	case hasAnyPrefix(s.text[s.at:], "a.m.", "p.m."):
		return s.take(0, s.at+len("a.m."))
	}
	return s.word()
}

func (s *stamp) word() bool {
	r, end := wordAt(s.text, s.at)
	word := s.text[s.at:end]
	switch {
	case s.has != 0 && isZoneName(s.text[s.at:]):
		for end < len(s.text) && (isLetter(s.text[end]) || s.text[end] == '/' || s.text[end] == '_') {
			end++
		}
		return s.take(0, end)
	case r&month != 0:
		return s.take(hasMonth, end)
	case word == "feira":
		return s.take(0, end)
	case r&weekday != 0:
		return s.take(hasWeekday, end)
	case s.has != 0 && (r&meridiem != 0 || r&zone != 0 && word == strings.ToUpper(word)):
		return s.take(0, end)
	case r&(connector|meridiem) != 0 && (s.has != 0 || s.at == 0 && word == "the"):
		s.at = end
		return true
	}
	return false
}

// isZoneName reports whether text starts with a name from the time zone database.
func isZoneName(text string) bool {
	return hasAnyPrefix(text, "Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/", "Etc/", "US/")
}

// digits returns the end of the digits that start at at.
func (s *stamp) digits(at int) int {
	for at < len(s.text) && isDigit(s.text[at]) {
		at++
	}
	return at
}

// group returns the end of the digits after the separator at at, or at if there are none.
func (s *stamp) group(at int, separators string) int {
	if at+1 < len(s.text) && isDigit(s.text[at+1]) && strings.IndexByte(separators, s.text[at]) >= 0 {
		return s.digits(at + 1)
	}
	return at
}

func (s *stamp) number() bool {
	end := s.digits(s.at)
	length := end - s.at
	isYear := hasAnyPrefix(s.text[s.at:end], "19", "20", "21")
	if minutes := s.group(end, ":h"); length <= 2 && minutes == end+3 {
		if seconds := s.group(minutes, ":"); seconds > minutes {
			return s.take(hasClock|hasSeconds, s.group(seconds, ".,"))
		}
		return s.take(hasClock, minutes)
	}
	if second := s.group(end, "-/."); length <= 4 && second > end && second-end <= 3 {
		if third := s.group(second, s.text[end:end+1]); third > second {
			return s.take(fullDate, third)
		}
		if length == 4 && isYear {
			return s.take(hasYear|hasMonth, second)
		}
	}
	if p, to := s.unit(end); to > end {
		return s.take(p, to)
	}
	switch {
	case length <= 2:
		return s.small(end)
	case length == 4 && isYear:
		return s.take(hasYear, end)
	case length == 8 && isYear:
		return s.take(fullDate, end)
	case length == 6 && s.has&fullDate == fullDate:
		return s.take(hasClock|hasSeconds, end)
	case length >= 10 && length <= 19 && length%3 == 1 && s.text[s.at] <= '2': // Unix time, from seconds to nanoseconds
		return s.take(fullDate|hasClock|hasSeconds, s.group(end, "."))
	}
	return false
}

// unit reads the Chinese, Japanese or Korean unit after a number.
func (s *stamp) unit(at int) (p parts, end int) {
	r, size := utf8.DecodeRuneInString(s.text[at:])
	switch r {
	case '年', '년':
		p = hasYear
	case '月', '월':
		p = hasMonth
	case '日', '号', '號', '일':
		p = hasDay
	case '时', '時', '点', '點', '시':
		p = hasClock
	case '秒', '초':
		p = hasSeconds
	case '分', '분':
	default:
		return 0, at
	}
	return p, at + size
}

// small reads a number of one or two digits: an hour before "pm", otherwise a part of the date.
func (s *stamp) small(end int) bool {
	if r, to := wordAt(s.text, skip(s.text, end, " \u202f")); r&meridiem != 0 {
		return s.take(hasClock, to)
	}
	if hasAnyPrefix(s.text[end:], "st", "nd", "rd", "th", "er", "º") {
		end += 2
	}
	switch {
	case s.has&fullDate == hasMonth|hasDay && (strings.HasSuffix(s.text[:s.at], "-") || s.group(end, " ") > end):
		return s.take(hasYear, end)
	case s.has&hasDay != 0:
		return false
	case s.has&hasMonth != 0:
		return s.take(hasDay, end)
	case s.has == hasYear && strings.HasPrefix(s.text[end:], ". "): // 2027. 1. 2.
		s.has |= hasMonth
	default:
		s.has |= hasDay // which counts once its month follows
	}
	s.at = end
	return true
}

// offset reads a distance from UTC.
func (s *stamp) offset() bool {
	end := s.digits(s.at + 1)
	if length := end - s.at - 1; length == 0 || length > 4 {
		return false
	}
	return s.take(0, s.group(end, ":"))
}

// aside reads a weekday or a time zone in brackets.
func (s *stamp) aside() bool {
	_, size := utf8.DecodeRuneInString(s.text[s.at:])
	length := strings.IndexAny(s.text[s.at:], ")]）")
	if length < 0 {
		return false
	}
	inner := stamp{text: s.text[s.at+size : s.at+length], has: s.has}
	for inner.at < len(inner.text) && inner.piece() {
		inner.separator()
	}
	named := strings.Count(inner.text, " ") < 4 && (strings.HasSuffix(inner.text, " Time") || inner.text == "local time") ||
		strings.HasSuffix(inner.text, "时间") || utf8.RuneCountInString(inner.text) == 1 && len(inner.text) > 1
	if inner.at < len(inner.text) && !named {
		return false
	}
	_, size = utf8.DecodeRuneInString(s.text[s.at+length:])
	s.has = inner.has
	return s.take(0, s.at+length+size)
}
