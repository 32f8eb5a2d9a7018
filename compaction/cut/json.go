package cut

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const (
	maxWrapping   = 2 << 10 // of other text before JSON, and after it
	maxJSONStarts = 8       // brackets in a preamble that are tried as the start
	maxJSONDepth  = 12      // deeper values are cut as text, which keeps the work linear
	minShare      = 320     // the least that a value is cut down to
	maxAlarmItems = 8       // kept from the middle of one list
)

// A member is one item of an array, one key and value of an object, or one
// record of JSON Lines.
type member struct {
	span       // with its separator and indentation, so that members leave no holes
	value span // the value alone
}

// findJSON returns the JSON values that make up source but for a short
// preamble and trailer. There are several in JSON Lines.
func findJSON(source string) ([]member, bool) {
	var data []byte
	start := 0
	for range maxJSONStarts {
		n := strings.IndexAny(source[start:max(start, min(maxWrapping, len(source)))], "{[")
		if n < 0 {
			break
		}
		if data == nil {
			data = []byte(source)
		}
		start += n
		values := readValues(data, start)
		if len(values) == 0 {
			start++
			continue
		}
		end := values[len(values)-1].end
		if len(source)-end <= maxWrapping && end-start > len(source)/2 {
			return values, true
		}
		start = end
	}
	return nil, false
}

// readValues returns the valid objects and arrays that follow each other from start on.
func readValues(data []byte, start int) []member {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data[start:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var values []member
	for dec.PeekKind() == '{' || dec.PeekKind() == '[' {
		raw, err := dec.ReadValue()
		if err != nil {
			break
		}
		end := start + int(dec.InputOffset())
		value := span{end - len(raw), end}
		if len(values) > 0 {
			values[len(values)-1].end = value.start
		}
		values = append(values, member{value, value})
	}
	return values
}

// cutDocument cuts the values that findJSON returned. The text around them,
// where a client's hints are, is kept.
func (p *planner) cutDocument(values []member, budget int) {
	around := len(p.source) - (values[len(values)-1].end - values[0].start)
	p.cutMembers(values, "records", max(budget-around, budget/2), 0)
}

// cutValue brings a valid JSON value down to about budget bytes and returns the bytes saved.
func (p *planner) cutValue(value span, budget, depth int) int {
	if value.size() <= budget {
		return 0
	}
	first := p.source[value.start]
	if depth < maxJSONDepth && (first == '[' || first == '{') {
		unit := "items"
		if first == '{' {
			unit = "keys"
		}
		if members := p.members(value); len(members) > 0 {
			return p.cutMembers(members, unit, budget-len("[]"), depth+1)
		}
	}
	return p.cutEscaped(value, budget)
}

// members lists what a valid array or object holds.
func (p *planner) members(container span) []member {
	var members []member
	gjson.Parse(p.source[container.start:container.end]).ForEach(func(key, item gjson.Result) bool {
		value := span{container.start + item.Index, container.start + item.Index + len(item.Raw)}
		start := container.start + 1
		if len(members) > 0 {
			start = value.start
			if key.Type == gjson.String {
				start = container.start + key.Index
			}
			previous := &members[len(members)-1]
			if line := lineStart(p.source, start, previous.value.end); line > previous.value.end {
				start = line
			}
			previous.end = start
		}
		members = append(members, member{span{start, container.end - 1}, value})
		return true
	})
	return members
}

// cutMembers keeps every member, cutting inside the large ones, if each can
// have a useful share of budget. Otherwise it keeps a sample and counts the rest.
func (p *planner) cutMembers(members []member, unit string, budget, depth int) int {
	saved := 0
	if share := fairShare(members, budget); share >= minShare {
		for _, m := range members {
			saved += p.cutMember(m, share, depth)
		}
		return saved
	}
	share := max(budget/4, minShare)
	next := 0
	for _, i := range append(p.sample(members, share, budget), len(members)) {
		if i > next {
			missing := span{members[next].start, members[i-1].end}
			saved += p.omit(missing, fmt.Sprintf("%d of %d %s missing here", i-next, len(members), unit))
		}
		if i < len(members) {
			saved += p.cutMember(members[i], share, depth)
		}
		next = i + 1
	}
	return saved
}

func (p *planner) cutMember(m member, budget, depth int) int {
	if around := m.size() - m.value.size(); around < budget/2 {
		return p.cutValue(m.value, budget-around, depth)
	}
	return p.cutEscaped(m.span, budget) // a huge key, or mostly white space
}

// fairShare returns the largest size such that the members fit in budget once
// those over it are cut down to it.
func fairShare(members []member, budget int) int {
	if len(members) > budget {
		return 0
	}
	sizes := make([]int, len(members))
	for i, m := range members {
		sizes[i] = m.size()
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := budget / (len(sizes) - i); size > share {
			return share
		}
		budget -= size
	}
	return sizes[len(sizes)-1] + budget
}

// sample returns the ascending positions of the members to keep, each of at
// most share bytes: the first ones, the last ones, and those that report errors.
func (p *planner) sample(members []member, share, budget int) []int {
	var kept []int
	left := budget - noteSize
	take := func(i, extra, reserve int) bool {
		if slices.Contains(kept[:min(len(kept), maxAlarmItems)], i) {
			return true
		}
		cost := min(members[i].size(), share) + extra
		if left-cost < reserve {
			return false
		}
		kept, left = append(kept, i), left-cost
		return true
	}
	if budget >= minKeep {
		for _, i := range p.alarmed(members) {
			take(i, noteSize, budget/2)
		}
	}
	// The first member shows the shape of the rest, so it may use all that is left.
	head := 0
	for reserve := left / 3; head < len(members) && take(head, 0, min(head, 1)*reserve); {
		head++
	}
	for tail := len(members) - 1; tail >= head && take(tail, 0, 0); {
		tail--
	}
	slices.Sort(kept)
	return kept
}

// alarmed returns the positions of the members that most clearly report distinct errors.
func (p *planner) alarmed(members []member) []int {
	var found alarms
	for _, m := range members {
		found.inspect(p.source, m.span, p.keywords)
	}
	var positions []int
	for _, a := range found.ranked() {
		if a.severity <= marked && !a.repeat && len(positions) < maxAlarmItems {
			i, _ := slices.BinarySearchFunc(members, a.at, func(m member, at int) int { return m.end - 1 - at })
			positions = append(positions, i)
		}
	}
	return positions
}

// cutEscaped is cutText for JSON text: no gap starts or ends inside an escape.
func (p *planner) cutEscaped(s span, budget int) int {
	first := len(p.gaps)
	saved := p.cutText(s, budget)
	for i := first; i < len(p.gaps); i++ {
		g := &p.gaps[i]
		g.span = span{escapeStart(p.source, g.start, s.start), escapeStart(p.source, g.end, s.start)}
	}
	return saved
}

// escapeStart moves i back to the start of the escape, or the escaped
// surrogate pair, that it is in. No escape begins before floor.
func escapeStart(source string, i, floor int) int {
	const unicodeEscape = len(`\u0000`)
	opens := func(j int) bool {
		before := source[floor:j]
		return source[j] == '\\' && (len(before)-len(strings.TrimRight(before, `\`)))%2 == 0
	}
	for j := i - 1; j >= floor && j > i-unicodeEscape; j-- {
		if opens(j) && (j == i-1 || source[j+1] == 'u') {
			i = j
			break
		}
	}
	if j := i - unicodeEscape; j >= floor && opens(j) && strings.EqualFold(source[j:j+3], `\ud`) &&
		strings.IndexByte("89abAB", source[j+3]) >= 0 {
		return j
	}
	return i
}
