package replay

import (
	"slices"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/wire"
)

const (
	expiredLoad = "What this search loaded is no longer loaded. Search again before you use it."
	changedText = "The result that this was read from has since been changed or removed."
)

// restore appends the rounds of one reply to out, as the provider sent them
// but only as far as the client kept them. The client's form of the reply
// starts at messages[from]. It returns the index of the next message to copy.
func (b *builder) restore(out, messages []*conv.Message, from int, rounds []conv.Placed) ([]*conv.Message, int) {
	to := from
	for to < len(messages) && messages[to].Role == conv.Assistant {
		to++
	}
	earlier, reply := splitAt(messages[from:to], rounds[0].Round.Skip)
	out = append(out, earlier...)
	kept := newKept(reply, to == len(messages) && len(reply) == 0)

	var last wire.Answers
	for _, e := range rounds {
		output, answers := kept.filter(e), b.answers(e)
		if e.Round.Last {
			output, last = wire.OneReply(b.Dialect, output, kept.rest()), answers
			out = append(out, output...)
			break
		}
		out = append(append(append(out, output...), answers.Results...), answers.Later...)
	}
	out = append(out, kept.rest()...)
	if kept.marker.Set {
		conv.MarkAtOrBefore(out, conv.Position{Message: len(out)}, kept.marker)
	}

	// The results of a last round's hidden calls go with those of the client's own.
	if len(last.Results) > 0 && last.Results[0].Role == conv.User && to < len(messages) && messages[to].Role == conv.User {
		return append(out, messages[to].With(slices.Concat(last.Results[0].Blocks, messages[to].Blocks))), to + 1
	}
	for out = append(out, last.Results...); len(last.Later) > 0 && to < len(messages) && messages[to].Role == conv.ToolOutput; to++ {
		out = append(out, messages[to])
	}
	return append(out, last.Later...), to
}

// splitAt divides messages after their first n blocks.
func splitAt(messages []*conv.Message, n int) (before, after []*conv.Message) {
	at, ok := conv.NthBlock(messages, n)
	if !ok {
		return nil, messages
	}
	m := messages[at.Message]
	if at.Block+1 == len(m.Blocks) {
		return messages[:at.Message+1], messages[at.Message+1:]
	}
	before = append(slices.Clone(messages[:at.Message]), m.With(m.Blocks[:at.Block+1]))
	return before, slices.Concat([]*conv.Message{m.With(m.Blocks[at.Block+1:])}, messages[at.Message+1:])
}

// answers spells thermos's results for one round.
func (b *builder) answers(e conv.Placed) wire.Answers {
	answers := make([]wire.Answer, len(e.Round.Answers))
	for i, a := range e.Round.Answers {
		answers[i] = wire.Answer{CallID: a.CallID, Failed: a.Failed}
		switch {
		case a.Excerpt != nil:
			answers[i].Text = b.readBack(a.Excerpt, e.At)
		case e.Foreign && len(a.Loads) > 0:
			answers[i].Text = conv.NewText(expiredLoad)
		default:
			answers[i].Text = a.Block
			for _, d := range a.Loads {
				if d.Tool != nil {
					answers[i].Loads, b.addsTools = append(answers[i].Loads, d.Tool), true
				}
			}
		}
	}
	spelled := wire.Spell(b.Dialect, answers)
	for _, t := range spelled.Deferred {
		if !slices.ContainsFunc(b.loaded, func(l *conv.Tool) bool { return l.Name == t.Name }) {
			b.loaded = append(b.loaded, t)
		}
	}
	return spelled
}

// readBack renders a read-back from the result that the client sent again.
func (b *builder) readBack(e *conv.Excerpt, before conv.Position) *conv.Block {
	for _, m := range slices.Backward(b.History[:min(len(b.History), before.Message+maxResultsPerTurn)]) {
		for _, block := range m.Blocks {
			if block.Kind == conv.Result && block.Sum == e.Source {
				return b.excerpt(block, e)
			}
		}
	}
	return conv.NewText(changedText)
}

// maxResultsPerTurn bounds how far behind a round's anchor the results of its turn can lie.
const maxResultsPerTurn = 256

// kept is the client's form of a reply, from which recorded blocks are taken off as they are matched.
type kept struct {
	messages []*conv.Message
	// blocks are those of messages, each nil once matched.
	blocks []*conv.Block
	// underway means that the client has no form of the reply yet, so all of it counts as kept.
	underway  bool
	reasoning bool
	// marker is the client's on a block that a recorded one has replaced.
	marker conv.Marker
}

func newKept(reply []*conv.Message, underway bool) *kept {
	k := &kept{messages: reply, underway: underway}
	for _, m := range reply {
		k.blocks = append(k.blocks, m.Blocks...)
	}
	k.reasoning = slices.ContainsFunc(k.blocks, func(b *conv.Block) bool { return b.Kind == conv.Reasoning })
	return k
}

// filter returns the output of a round without the blocks that the client dropped or changed.
func (k *kept) filter(e conv.Placed) []*conv.Message {
	if k.underway {
		return e.Round.Output
	}
	var output []*conv.Message
	for _, m := range e.Round.Output {
		var blocks []*conv.Block
		for _, b := range m.Blocks {
			if b = k.match(b, e); b != nil {
				blocks = append(blocks, b)
			}
		}
		output = appendWith(output, m, blocks)
	}
	return output
}

// appendWith appends m holding blocks, unless that leaves it empty.
func appendWith(messages []*conv.Message, m *conv.Message, blocks []*conv.Block) []*conv.Message {
	switch {
	case len(blocks) == 0:
		return messages
	case slices.Equal(blocks, m.Blocks):
		return append(messages, m)
	}
	return append(messages, m.With(blocks))
}

// match returns the block to send for a recorded one, or nil.
func (k *kept) match(recorded *conv.Block, e conv.Placed) *conv.Block {
	switch recorded.Kind {
	case conv.Call:
		if slices.ContainsFunc(e.Round.Answers, func(a conv.Answer) bool { return a.CallID == recorded.ID }) {
			return recorded
		}
		handed, rewritten := e.Round.Handed[recorded.ID]
		if !rewritten {
			handed = recorded.Sum
		}
		call := k.take(func(b *conv.Block) bool { return b.Kind == conv.Call && b.ID == recorded.ID })
		switch {
		case call == nil:
			return nil
		case call.Sum == handed && (!rewritten || !e.Foreign):
			return recorded
		}
		return call.WithMarker(conv.Marker{})
	case conv.Text:
		if !k.takeText(recorded) {
			return nil
		}
	case conv.Reasoning:
		// Reasoning is all or nothing: what remains of it is bound to the rest.
		if recorded.Literal != nil {
			k.takeText(recorded)
		} else {
			k.take(func(b *conv.Block) bool {
				return b.Kind == conv.Reasoning && b.Literal == nil && strings.Contains(b.ID, recorded.ID)
			})
		}
		if !k.reasoning {
			return nil
		}
	default:
		// Many clients drop the blocks of provider-run tools, which later reasoning is bound to.
		if k.take(func(b *conv.Block) bool { return b.Kind == recorded.Kind && b.ID == recorded.ID }) == nil && !k.reasoning {
			return nil
		}
	}
	return recorded
}

// take removes the first unmatched block that fits, and returns it.
func (k *kept) take(fits func(*conv.Block) bool) *conv.Block {
	for i, b := range k.blocks {
		if b != nil && fits(b) {
			if k.blocks[i] = nil; b.Marker.Set && !k.marker.Set {
				k.marker = b.Marker
			}
			return b
		}
	}
	return nil
}

// takeText removes a recorded text from the front of the client's, which may have trimmed it or joined it to the next.
func (k *kept) takeText(recorded *conv.Block) bool {
	isText := func(b *conv.Block) bool { return b != nil && b.Kind == recorded.Kind && b.Literal != nil }
	i := slices.IndexFunc(k.blocks, isText)
	if i < 0 {
		return false
	}
	if k.blocks[i].Sum != recorded.Sum {
		rest, ok := strings.CutPrefix(strings.TrimSpace(k.blocks[i].Text()), strings.TrimSpace(recorded.Text()))
		if !ok {
			return false
		}
		if rest != "" {
			k.blocks[i] = k.blocks[i].WithText(conv.NewText(rest))
			return true
		}
	}
	return k.take(isText) != nil
}

// rest takes what the client holds beyond the recorded blocks.
func (k *kept) rest() []*conv.Message {
	var rest []*conv.Message
	for _, m := range k.messages {
		n := len(m.Blocks)
		rest = appendWith(rest, m, slices.DeleteFunc(slices.Clone(k.blocks[:n]), func(b *conv.Block) bool { return b == nil }))
		k.blocks = k.blocks[n:]
	}
	k.messages = nil
	return rest
}
