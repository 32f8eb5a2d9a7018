package attachments

import "github.com/thermos-proxy/thermos/internal/conv"

// addition is a line that the client added to its rules.
type addition struct {
	conv.Line
	// after is the line that it follows, unless that is the addition before it.
	after string
}

// addedRules returns the rule lines that the model has not been given. It
// reports false if the rules changed in any other way than by addition.
func addedRules(s *conv.Situation) ([]addition, bool) {
	delivered, outstanding := map[uint64]int{}, 0
	for _, e := range readable(s) {
		for _, sum := range e.Rules {
			delivered[sum]++
			outstanding++
		}
	}
	if s.Brief.RulesSum == s.Head.RulesSum {
		return nil, outstanding == 0
	}
	var added []addition
	pinned, after, size := s.Head.Rules, "", 0
	for _, line := range s.Brief.Rules {
		switch {
		case len(pinned) > 0 && pinned[0] == line.Sum:
			pinned, after = pinned[1:], line.Text
		case delivered[line.Sum] > 0:
			delivered[line.Sum]--
			outstanding, after = outstanding-1, line.Text
		case line.Text == "":
			// Only text can be appended.
			return nil, false
		default:
			added, after, size = append(added, addition{line, after}), "", size+len(line.Text)
		}
	}
	// Rules that are mostly new are another prompt, and no addition to this one.
	replaces := size > maxAdditionBytes && size > conv.Bytes(s.Head.System)
	return added, len(pinned) == 0 && outstanding == 0 && !replaces
}

// maxAdditionBytes is how much may be added to rules of any length.
const maxAdditionBytes = 16 << 10
