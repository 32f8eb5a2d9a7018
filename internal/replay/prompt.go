package replay

import (
	"slices"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/memo"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// Replayer builds prompts. It is safe for concurrent use.
type Replayer struct {
	excerpts *memo.Cache[conv.Hash, *conv.Block]
}

const excerptBudget = 32 << 20

// New returns a Replayer.
func New() *Replayer { return &Replayer{memo.New[conv.Hash, *conv.Block](excerptBudget)} }

// Prompt returns the client's request under the head and the edits in force,
// with the client's markers. What no edit touches is the client's own value.
func (r *Replayer) Prompt(s *conv.Situation) *conv.Prompt {
	exact := conv.ExactOf(s.Tools, s.System)
	p := &conv.Prompt{
		Tools:    tools(s, exact.Tools == s.Head.Exact.Tools),
		System:   system(s, exact.System == s.Head.Exact.System),
		Deferred: slices.Clip(s.Deferred),
		History:  s.History,
	}
	if s.Edited() {
		b := builder{Replayer: r, Situation: s}
		p.History = wire.Mend(s.Dialect, b.history())
		p.Deferred = append(p.Deferred, b.loaded...)
	}
	if s.Head.Native && s.Declares(s.Head.Own.Search) {
		p.Deferred = append(p.Deferred, wire.Placeholder(s.Dialect, s.Head.Own.Placeholder())...)
	}
	return p
}

// builder makes one prompt's history.
type builder struct {
	*Replayer
	*conv.Situation
	// loaded are the deferred tools that hidden rounds refer to.
	loaded []*conv.Tool
}

// insertion is what goes before one of the client's messages, or at the end.
type insertion struct {
	before   int
	messages []*conv.Message
	rounds   []conv.Placed
}

func (b *builder) history() []*conv.Message {
	messages := slices.Clone(b.History)
	// Blocks change first, while they are where the client put them.
	for _, e := range b.Edits {
		if e.Kind == conv.Cut {
			conv.Replace(messages, e.At, b.cut(b.History[e.At.Message].Blocks[e.At.Block], e.Excerpt))
		}
	}
	var insertions []insertion
	var opening []conv.Placed
	for _, e := range b.Edits {
		switch e.Kind {
		case conv.Opening:
			opening = append(opening, e)
		case conv.Inline:
			messages[e.At.Message] = attach(messages[e.At.Message], b.History[e.At.Message].Blocks[e.At.Block], e)
		case conv.Announcement, conv.ToolChange, conv.Hidden:
			insertions = b.insert(insertions, e)
		}
	}
	for _, e := range slices.Backward(opening) {
		messages[e.At.Message] = open(messages[e.At.Message], e)
	}
	if len(insertions) == 0 {
		return messages
	}
	return b.interleave(messages, insertions)
}

// insert files an edit under the message that it goes before: the reply that it led to.
func (b *builder) insert(insertions []insertion, e conv.Placed) []insertion {
	before := e.At.Message + 1
	passes := func(role conv.Role) bool {
		if e.Kind == conv.Hidden {
			return role != conv.Assistant
		}
		return role == conv.ToolOutput || role == conv.User && !wire.OperatorMayInterrupt(b.Dialect)
	}
	for before < len(b.History) && passes(b.History[before].Role) {
		before++
	}
	i, found := slices.BinarySearchFunc(insertions, before, func(in insertion, before int) int { return in.before - before })
	if !found {
		insertions = slices.Insert(insertions, i, insertion{before: before})
	}
	switch in := &insertions[i]; e.Kind {
	case conv.Hidden:
		in.rounds = append(in.rounds, e)
	case conv.ToolChange:
		added := make([]*conv.Tool, len(e.Added))
		for j, d := range e.Added {
			added[j] = d.Tool
		}
		in.messages = append(in.messages, wire.ToolChange(b.Dialect, added, e.Removed))
	default:
		in.messages = append(in.messages, e.Message)
	}
	return insertions
}

func (b *builder) interleave(messages []*conv.Message, insertions []insertion) []*conv.Message {
	out, next := make([]*conv.Message, 0, len(messages)+2*len(insertions)), 0
	for _, in := range insertions {
		if in.before > next {
			out, next = append(out, messages[next:in.before]...), in.before
		}
		if out = append(out, in.messages...); len(in.rounds) > 0 {
			out, next = b.restore(out, messages, next, in.rounds)
		}
	}
	return append(out, messages[next:]...)
}

// sameBlock reports whether b is the client's block, changed or not.
func sameBlock(b, client *conv.Block) bool { return b == client || b.Origin == client }

// attach puts an attachment after anchor, behind any results and earlier attachments.
func attach(m *conv.Message, anchor *conv.Block, e conv.Placed) *conv.Message {
	blocks := append(make([]*conv.Block, 0, len(m.Blocks)+1), m.Blocks...)
	// Earlier attachments can only have moved the anchor back.
	at := e.At.Block + slices.IndexFunc(blocks[e.At.Block:], func(b *conv.Block) bool { return sameBlock(b, anchor) })
	if e.Joined {
		blocks[at] = followedBy(blocks[at], e.Block)
		return m.With(blocks)
	}
	at++
	for at < len(blocks) && (blocks[at].Kind == conv.Result || blocks[at].Layout == nil) {
		at++
	}
	return m.With(slices.Insert(blocks, at, e.Block))
}

// followedBy adds text to the end of a text block or a result.
func followedBy(b, text *conv.Block) *conv.Block {
	if b.Kind != conv.Result {
		return b.WithText(joined(b, text))
	}
	parts := slices.Clone(b.Parts)
	if last := len(parts) - 1; last >= 0 && parts[last].Kind == conv.Text {
		parts[last] = followedBy(parts[last], text)
		return b.WithParts(parts)
	}
	return b.WithParts(append(parts, text))
}

func joined(first, second *conv.Block) *conv.Block {
	return &conv.Block{Literal: first.Literal.Join(second.Literal), Sum: first.Sum.Then(second.Sum), Size: first.Size + second.Size}
}

// open puts an attachment at the start of a message.
func open(m *conv.Message, e conv.Placed) *conv.Message {
	if !e.Joined || m.Blocks[0].Kind != conv.Text {
		return m.With(slices.Concat([]*conv.Block{e.Block}, m.Blocks))
	}
	blocks := slices.Clone(m.Blocks)
	blocks[0] = blocks[0].WithText(joined(e.Block, blocks[0]))
	return m.With(blocks)
}

// cut puts an excerpt in place of a result's text. Its last text part, which may hold a marker, takes it.
func (b *builder) cut(result *conv.Block, excerpt *conv.Excerpt) *conv.Block {
	texts, parts := result.TextParts(), slices.Clone(result.Parts)
	last := texts[len(texts)-1]
	if len(texts) > 1 {
		parts = parts[len(parts)-1:]
	}
	parts[slices.Index(parts, last)] = last.WithText(b.excerpt(result, excerpt))
	return result.WithParts(parts)
}

func (r *Replayer) excerpt(source *conv.Block, e *conv.Excerpt) *conv.Block {
	text, ok := r.excerpts.Get(e.Sum)
	if !ok {
		text = conv.NewText(conv.Render(source.Text(), e.Pieces))
		r.excerpts.Put(e.Sum, text, text.Size)
	}
	return text
}
