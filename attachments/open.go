package attachments

import (
	"slices"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/tokens"
)

// Pin notes the rules and facts of a head that is being opened, as the client wrote them.
func Pin(s *conv.Situation) {
	h := s.Head
	h.RulesSum, h.Rules = s.Brief.RulesSum, make([]uint64, len(s.Brief.Rules))
	for i, line := range s.Brief.Rules {
		h.Rules[i] = line.Sum
	}
	for _, f := range s.Brief.Facts {
		h.Shows = append(h.Shows, shown(f))
	}
	h.Shared, h.Ends = conv.CountBlocks(h.System), make([]int, conv.CountBlocks(h.System))
	for i := range h.Ends {
		h.Ends[i] = i + 1
	}
}

// Open takes the facts out of a head that is being opened, so that other
// folders and other days share it, and sets project rules apart from shared ones.
func (st *Stage) Open(s *conv.Situation) {
	h := s.Head
	// A head too short to be cached has nothing to gain, and a sentence to pay for.
	if tokens.Estimate(conv.ToolBytes(h.Tools)+conv.Bytes(h.System)) < s.Abilities.MinTokens*3/4 {
		return
	}
	_, hasWords := conv.FirstWords(s.History)
	splits := st.splits(s)
	listsMove := listsGetMarker(s, splits)
	moves := func(f conv.Fact) bool { return hasWords && (f.Pace != conv.Steady || listsMove) }
	moving := map[string]bool{}
	for _, f := range s.Brief.Facts {
		if moves(f) {
			moving[f.Key] = true
		}
	}
	h.Shows = slices.DeleteFunc(h.Shows, func(shown conv.Shown) bool { return moving[shown.Key] })
	if len(moving) == 0 && (s.MarksEnd() || !splits) {
		return
	}
	h.Tools = slices.Clone(h.Tools)
	for i, t := range h.Tools {
		if r := st.readTool(t); slices.ContainsFunc(r.found.Facts, moves) {
			rules, _ := r.found.Rules(moves)
			h.Tools[i] = t.WithDescription(rules)
		}
	}
	sentence := ""
	if h.MovedFacts = len(moving) > 0; h.MovedFacts {
		sentence = "Current facts (date, environment, skills, agents) come in <system-reminder> blocks tagged [" + h.Tag + "]; the newest holds."
	}
	st.rewriteSystem(h, moves, splits, sentence)
}

// splits reports whether the system prompt gets a block for shared rules and another for the project's.
func (st *Stage) splits(s *conv.Situation) bool {
	if s.Abilities.Markers == conv.NoMarkers {
		return false
	}
	for _, m := range s.Head.System {
		for _, b := range m.Blocks {
			if st.readBlock(b).hasProject {
				return !m.Instructions
			}
		}
	}
	return false
}

// listsGetMarker reports whether lists would be cached where they move to. If
// not, those that the client had cached are better left in place.
func listsGetMarker(s *conv.Situation, splits bool) bool {
	used := s.Markers(&s.Prompt)
	if s.Abilities.Markers == conv.NoMarkers || used == 0 {
		return true
	}
	for _, wanted := range [...]bool{!s.MarksEnd(), splits || conv.CountMarkers(s.System) == 0} {
		if wanted {
			used++
		}
	}
	return used < s.Abilities.MaxMarkers
}

// rewriteSystem rebuilds the system prompt without the facts that move. The
// sentence ends the shared rules, and the project's rules follow where they stood.
func (st *Stage) rewriteSystem(h *conv.Head, moves func(conv.Fact) bool, splits bool, sentence string) {
	var system []*conv.Message
	count, shared := 0, -1
	h.Ends = h.Ends[:0]
	for _, m := range h.System {
		var blocks []*conv.Block
		for _, b := range m.Blocks {
			parts := []*conv.Block{b}
			if b.Kind == conv.Text {
				var sharedParts int
				if parts, sharedParts = st.rewriteBlock(b, moves, splits && shared < 0); sharedParts >= 0 {
					shared = count + len(blocks) + sharedParts
				}
			}
			blocks = append(blocks, parts...)
			h.Ends = append(h.Ends, count+len(blocks))
		}
		if count += len(blocks); len(blocks) > 0 {
			system = append(system, m.With(blocks))
		}
	}
	if h.System, h.Shared = system, shared; shared < 0 {
		h.Shared = count
	}
	if sentence != "" {
		addSentence(h, sentence)
	}
}

// rewriteBlock returns a block without its moving facts: in two if it is to be
// split where the project's rules begin. It says how many come before them, or -1.
func (st *Stage) rewriteBlock(b *conv.Block, moves func(conv.Fact) bool, split bool) (parts []*conv.Block, shared int) {
	found := st.readBlock(b).found
	text, project := found.Rules(moves)
	add := func(text string) {
		if strings.TrimSpace(text) != "" {
			parts = append(parts, b.WithText(conv.NewText(text)))
		}
	}
	if !split || project < 0 {
		add(text)
		return parts, -1
	}
	add(text[:project])
	shared = len(parts)
	add(text[project:])
	return parts, shared
}

// addSentence ends the last shared text with sentence, or else the first text that there is.
func addSentence(h *conv.Head, sentence string) {
	text := conv.NewText(sentence)
	for _, n := range nearestFirst(h.Shared, conv.CountBlocks(h.System)) {
		at, _ := conv.NthBlock(h.System, n)
		if b := h.System[at.Message].Blocks[at.Block]; b.Kind == conv.Text {
			conv.Replace(h.System, at, b.WithText(conv.NewText(strings.TrimRight(b.Text(), "\n")+"\n\n"+sentence)))
			return
		}
	}
	h.System = append(h.System, &conv.Message{Role: conv.Operator, Blocks: []*conv.Block{text}})
	h.Shared = conv.CountBlocks(h.System)
}

// nearestFirst lists the numbers from n down to 1, and then those above it up to total.
func nearestFirst(n, total int) []int {
	order := make([]int, total)
	for i := range order {
		order[i] = i + 1
	}
	slices.Reverse(order[:n])
	return order
}
