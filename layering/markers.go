package layering

import (
	"slices"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/tokens"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// Outlook is what is expected to be read of what this request writes.
type Outlook struct {
	// Continues means that another request is expected to extend this one in time.
	Continues bool
	// Repeats reports whether other conversations keep sending the prefix that key stands for.
	Repeats func(key conv.Hash) bool
	// Underway means that hidden rounds follow the client's history.
	Underway bool
}

// spot is a place for a marker. Its message counts through the system prompt
// and on into the history; -1 is the last tool.
type spot struct {
	conv.Position
	ttl time.Duration
}

// Mark returns p with markers in the slots that the client left free.
func Mark(s *conv.Situation, p *conv.Prompt, o Outlook) *conv.Prompt {
	a := s.Abilities
	free := a.MaxMarkers - s.Markers(p)
	if free <= 0 || !wantsMarkers(s, p) {
		return p
	}
	m := marking{Situation: s, prompt: *p, messages: slices.Concat(p.System, p.History), free: free}
	// Everything before a marker is written anyway, so further markers there cost nothing.
	written := a.Markers == conv.Breakpoint && !s.ExplicitOnly || s.MarksEnd()
	if a.Markers == conv.CacheControl {
		if (o.Continues && !s.MarksEnd() || o.Underway && !s.AutoMarker.Set) && m.add(spot{Position: m.end(o.Underway)}) {
			written = true
		}
		if bridge, ok := m.bridge(); ok && written {
			m.add(spot{Position: bridge})
		}
	}
	// A client that marks its own head and end, and sends them unchanged, has chosen what to share.
	if s.Head.Rewritten || s.Markers(&s.Prompt) == 0 || !s.MarksEnd() {
		key := s.Head.Exact.Tools
		for _, shared := range m.sharedSpots() {
			key = key.Then(m.sumThrough(shared.Position))
			if repeats := o.Repeats(key); written || repeats || m.clientCached(shared.Position) {
				m.add(shared)
			}
		}
	}
	if m.free == free {
		return p
	}
	m.prompt.System, m.prompt.History = m.messages[:len(p.System):len(p.System)], m.messages[len(p.System):]
	if slices.Equal(m.prompt.System, p.System) {
		m.prompt.System = p.System
	}
	return &m.prompt
}

func wantsMarkers(s *conv.Situation, p *conv.Prompt) bool {
	marked := func(m *conv.Message) bool { return m.Marked }
	switch {
	case s.Abilities.Markers == conv.NoMarkers, s.Head.Alone, s.HeldHistory:
		return false
	case slices.ContainsFunc(p.System, marked) || slices.ContainsFunc(p.History, marked):
		// There is no telling how many slots these take, or with what lifetime.
		return false
	case s.Abilities.Markers == conv.Breakpoint:
		// A mark turns a string into a list, which bound reasoning may not survive. And a client that asks for no caching gets none.
		return !s.Head.Adopted && (!s.ExplicitOnly || s.Markers(p) > 0)
	}
	return true
}

// marking is one prompt being marked.
type marking struct {
	*conv.Situation
	prompt   conv.Prompt
	messages []*conv.Message
	free     int
}

// add places a marker if there is a slot for it and enough before it to be cached.
func (m *marking) add(at spot) bool {
	// Estimates run low for code, and a marker below the minimum is only ignored.
	if m.free == 0 || 2*tokens.Estimate(m.bytesThrough(at.Position)) < m.Abilities.MinTokens {
		return false
	}
	marker := conv.Marker{Set: true, TTL: m.lifetime(at)}
	added := at.Message >= 0 && conv.MarkAtOrBefore(m.messages, at.Position, marker)
	if last := len(m.prompt.Tools) - 1; at.Message < 0 && last >= 0 && !m.prompt.Tools[last].Marker.Set && wire.MarksTools(m.Dialect) {
		m.prompt.Tools = slices.Clone(m.prompt.Tools)
		m.prompt.Tools[last] = m.prompt.Tools[last].Derive()
		m.prompt.Tools[last].Marker, added = marker, true
	}
	if added {
		m.free--
	}
	return added
}

// lifetime is a new marker's TTL. A provider wants the longer ones first.
func (m *marking) lifetime(at spot) time.Duration {
	ttl := max(at.ttl, m.AutoMarker.TTL)
	for i := max(at.Message, 0); i < len(m.messages); i++ {
		for j, b := range m.messages[i].Blocks {
			if marker, ok := b.OwnMarker(); ok && at.Before(conv.Position{Message: i, Block: j}) {
				ttl = max(ttl, marker.TTL)
			}
		}
	}
	if ttl <= m.Abilities.TTL {
		return 0
	}
	return ttl
}

func (m *marking) bytesThrough(p conv.Position) int {
	n := conv.ToolBytes(m.prompt.Tools)
	if p.Message >= 0 && len(m.messages) > 0 {
		last := m.messages[p.Message]
		n += conv.Bytes(m.messages[:p.Message]) + conv.Bytes([]*conv.Message{{Blocks: last.Blocks[:min(p.Block+1, len(last.Blocks))]}})
	}
	return n
}

func (m *marking) sumThrough(p conv.Position) (sum conv.Hash) {
	for i := range p.Message + 1 {
		for j, b := range m.messages[i].Blocks {
			if i < p.Message || j <= p.Block {
				sum = sum.Then(b.Sum)
			}
		}
	}
	return sum
}

// end is the last block that the next request is expected to repeat.
func (m *marking) end(underway bool) conv.Position {
	last := len(m.messages) - 1
	end := conv.Position{Message: last}
	if last >= 0 {
		end.Block = len(m.messages[last].Blocks)
	}
	lasting, ok := conv.NthBlock(m.History, conv.CountBlocks(m.History)-m.Temporary)
	if m.Temporary == 0 || underway || !ok {
		return end
	}
	block := m.History[lasting.Message].Blocks[lasting.Block]
	if at, ok := m.find(func(b *conv.Block) bool { return b == block || b.Origin == block }); ok {
		return at
	}
	return end
}

// find returns the last block that fits.
func (m *marking) find(fits func(*conv.Block) bool) (conv.Position, bool) {
	for i, message := range slices.Backward(m.messages) {
		for j, b := range slices.Backward(message.Blocks) {
			if fits(b) {
				return conv.Position{Message: i, Block: j}, true
			}
		}
	}
	return conv.Position{}, false
}

// bridge returns the end of the previous request if no marker can look back that far.
func (m *marking) bridge() (conv.Position, bool) {
	from, _, ok := conv.NewestReply(m.messages, len(m.messages))
	if !ok || from <= len(m.prompt.System) || m.Abilities.Lookback == 0 {
		return conv.Position{}, false
	}
	// The previous marker may have been a few blocks short of its request's end.
	distance := 3
	for _, message := range m.messages[from:] {
		for _, b := range message.Blocks {
			distance++
			if _, marked := b.OwnMarker(); marked && distance < m.Abilities.Lookback {
				return conv.Position{}, false
			}
		}
	}
	return conv.Position{Message: from - 1, Block: len(m.messages[from-1].Blocks)}, distance >= m.Abilities.Lookback
}

// sharedSpots lists the ends of the prefixes that other conversations may
// send too, the most widely shared first: the shared head, the opening lists
// or else the whole head, and the facts of the day.
func (m *marking) sharedSpots() []spot {
	system := m.messages[:len(m.prompt.System)]
	shared, ok := conv.NthBlock(system, min(m.Head.Shared, conv.CountBlocks(system)))
	if !ok {
		shared = conv.Position{Message: -1}
	}
	spots := []spot{{Position: shared}}
	whole, hasWhole := conv.NthBlock(system, conv.CountBlocks(system))
	// Facts that moved out of a marked system prompt keep its lifetime.
	var ttl time.Duration
	if hasWhole {
		ttl = system[whole.Message].Blocks[whole.Block].Marker.TTL
	}
	for _, e := range m.Edits {
		if e.Kind != conv.Opening || e.Pace == conv.Restless || e.Joined {
			continue
		}
		first := len(system) + slices.IndexFunc(m.prompt.History, func(message *conv.Message) bool { return slices.Contains(message.Blocks, e.Block) })
		if e.Pace == conv.Daily && len(spots) == 1 && hasWhole && whole != shared {
			spots = append(spots, spot{Position: whole})
		}
		at := slices.IndexFunc(m.prompt.History[first-len(system)].Blocks, func(b *conv.Block) bool { return b == e.Block })
		spots = append(spots, spot{conv.Position{Message: first, Block: at}, ttl})
	}
	if len(spots) == 1 && hasWhole && whole != shared {
		spots = append(spots, spot{Position: whole})
	}
	return spots
}

// clientCached reports whether the client paid to cache what now ends at p: it
// marked a later block, or the system prompt that the opening facts came from.
func (m *marking) clientCached(p conv.Position) bool {
	if conv.CountMarkers(m.History) > 0 {
		return true
	}
	last, ok := conv.NthBlock(m.System, conv.CountBlocks(m.System))
	restless := slices.ContainsFunc(m.Brief.Facts, func(f conv.Fact) bool { return f.Pace == conv.Restless })
	return ok && m.System[last.Message].Blocks[last.Block].Marker.Set && (p.Message < len(m.prompt.System) || !restless)
}
