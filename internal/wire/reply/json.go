package reply

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/thermos-proxy/thermos/internal/wire/bounds"
)

// value is the JSON text of one value, or empty for one that is absent.
// Reading it decodes nothing, allocates nothing and never recurses. It does not
// validate: malformed text yields odd values, and is relayed as it came.
type value []byte

// walk visits the members of an object or the elements of an array. Each lies at
// v[start:end], its name included.
func (v value) walk(opener byte, visit func(name, item value, start, end int) bool) {
	at := bounds.Space(v, 0)
	if at == len(v) || v[at] != opener {
		return
	}
	for {
		start := bounds.Space(v, at+1)
		at = start
		var name value
		if opener == '{' {
			if at == len(v) || v[at] != '"' {
				return
			}
			nameEnd := bounds.String(v, at)
			if at = bounds.Space(v, nameEnd); at == len(v) || v[at] != ':' {
				return
			}
			name, at = v[start+1:nameEnd-1], bounds.Space(v, at+1)
		}
		end := bounds.Value(v, at)
		if end == at || !visit(name, v[at:end], start, end) {
			return
		}
		if at = bounds.Space(v, end); at == len(v) || v[at] != ',' {
			return
		}
	}
}

func (v value) members(yield func(name, member value) bool) {
	v.walk('{', func(name, member value, _, _ int) bool { return yield(name, member) })
}

func (v value) elements(yield func(value) bool) {
	v.walk('[', func(_, element value, _, _ int) bool { return yield(element) })
}

// find returns a member and where it lies, its name included.
func (v value) find(name string) (found value, start, end int) {
	v.walk('{', func(key, member value, from, to int) bool {
		if string(key) == name {
			found, start, end = member, from, to
		}
		return found == nil
	})
	return found, start, end
}

func (v value) get(path ...string) value {
	for _, name := range path {
		v, _, _ = v.find(name)
	}
	return v
}

func (v value) isObject() bool { return len(v) > 1 && v[0] == '{' }
func (v value) isArray() bool  { return len(v) > 1 && v[0] == '[' }
func (v value) isString() bool { return len(v) > 1 && v[0] == '"' }
func (v value) isNull() bool   { return string(v) == "null" }

// isEmpty reports whether v is absent or null, or a string, array or object with nothing in it.
func (v value) isEmpty() bool {
	if v.isObject() || v.isArray() {
		return bounds.Space(v, 1) == len(v)-1
	}
	return len(v) == 0 || v.isNull() || string(v) == `""`
}

// is reports whether v is the string word, which needs no escapes.
func (v value) is(word string) bool { return string(v.escaped()) == word }

func (v value) valid() bool {
	return jsontext.Value(v).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// escaped returns what lies between a string's quotes. Such pieces can be joined
// undecoded, even where a surrogate pair was split between two of them.
func (v value) escaped() []byte {
	if !v.isString() {
		return nil
	}
	return v[1 : len(v)-1]
}

func (v value) text() string { return string(unescape(v.escaped())) }

// count returns a whole number that is not negative, and whether v is one.
func (v value) count() (n int, ok bool) {
	const maxDigits = 15
	digits, _, _ := bytes.Cut(v, []byte("."))
	if len(digits) == 0 || len(digits) > maxDigits {
		return 0, false
	}
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + int(digit-'0')
	}
	return n, true
}

func (v value) orZero() int {
	n, _ := v.count()
	return n
}

// appendSet appends the object v to dst with one member replaced or added.
func (v value) appendSet(dst []byte, name string, member value) value {
	if old, _, end := v.find(name); old != nil {
		return append(append(append(dst, v[:end-len(old)]...), member...), v[end:]...)
	}
	end := bytes.LastIndexByte(v, '}')
	if end < 0 {
		return append(dst, v...)
	}
	dst = append(dst, v[:end]...)
	if !bytes.HasSuffix(bytes.TrimSpace(v[:end]), []byte("{")) {
		dst = append(dst, ',')
	}
	dst = append(append(append(dst, '"'), name...), '"', ':')
	return append(append(dst, member...), v[end:]...)
}

// appendWithout appends the object v to dst less one member.
func (v value) appendWithout(dst []byte, name string) value {
	old, start, end := v.find(name)
	if old == nil {
		return append(dst, v...)
	}
	if next := bounds.Space(v, end); next < len(v) && v[next] == ',' {
		end = bounds.Space(v, next+1)
	} else if comma := bytes.LastIndexByte(v[:start], ','); comma >= 0 {
		start = comma
	}
	return append(append(dst, v[:start]...), v[end:]...)
}

func (v value) set(name string, member value) value {
	return v.appendSet(make([]byte, 0, len(v)+len(name)+len(member)+4), name, member)
}

// replace is set for a member that v already has. It adds none.
func (v value) replace(name string, member value) value {
	if member == nil || v.get(name) == nil {
		return v
	}
	return v.set(name, member)
}

func (v value) without(name string) value { return v.appendWithout(make([]byte, 0, len(v)), name) }

func unescape(escaped []byte) []byte {
	if bytes.IndexByte(escaped, '\\') < 0 {
		return bytes.Clone(escaped)
	}
	// A lone surrogate is an error, but has been replaced in the output.
	text, _ := jsontext.AppendUnquote(nil, enclose('"', escaped, '"'))
	return text
}

func quote[T string | []byte](text T) value {
	// The only error is invalid UTF-8, which has been replaced in the output.
	quoted, _ := jsontext.AppendQuote(nil, []byte(text))
	return quoted
}

func enclose(opener byte, inside []byte, closer byte) value {
	return append(append(append(make([]byte, 0, len(inside)+2), opener), inside...), closer)
}

func number(n int) value { return strconv.AppendInt(nil, int64(n), 10) }

// list gathers the elements of an array.
type list []byte

func (l list) add(element []byte) list {
	if len(l) > 0 && len(element) > 0 {
		l = append(l, ',')
	}
	return append(l, element...)
}

func (l list) array() value { return enclose('[', l, ']') }

// oneLine returns valid JSON with no line breaks, as an event's data must be.
func oneLine(v value) value {
	return bytes.ReplaceAll(bytes.ReplaceAll(v, []byte("\r"), nil), []byte("\n"), nil)
}
