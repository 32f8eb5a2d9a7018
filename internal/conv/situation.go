package conv

import "slices"

// Situation is what a stage knows of one request.
type Situation struct {
	*View
	Brief     *Brief
	Abilities Abilities
	// Head is the one in force. While an epoch opens, stages shape it in turn.
	Head *Head
	// Opens means that this request begins an epoch.
	Opens bool
	// Edits are those in force, oldest first, this request's own included.
	Edits []Placed
	// Notes are what the stages so far want the model to know.
	Notes []Note
	// Fresh is the first message that no model has been sent yet.
	Fresh int
	// Temporary counts the blocks at the end that the client is expected to take back.
	Temporary int
	// FreeToolChanges means that adding a tool by message cannot cost a cache miss.
	FreeToolChanges bool
}

// Note is a fact of thermos's own. It is delivered, and kept current, like the client's.
type Note = Fact

// NotePrefix starts the key of every Note.
const NotePrefix = "thermos "

// Outcome is what a stage asks for.
type Outcome struct {
	Edits []Placed
	Notes []Note
	// Epoch, if not empty, is the reason why the head in force cannot serve this request.
	Epoch string
}

// The reasons for an epoch: what changed in a way that could not be appended. They appear in metrics and the log.
const (
	EpochRules = "rules"
	EpochFacts = "facts"
	EpochTools = "tools"
	EpochModel = "model"
)

// MayHide reports whether a reply to this request can hold hidden rounds.
func (v *View) MayHide() bool { return !v.ManyChoices && !v.Stored && !v.HeldHistory }

// Edited reports whether the conversation differs upstream from the client's, markers aside.
func (s *Situation) Edited() bool { return s.Head.Rewritten || len(s.Edits) > 0 }

// Place returns e anchored at p.
func (s *Situation) Place(e *Edit, p Position) Placed {
	e.Anchor = AnchorAt(s.History, p)
	return Placed{Edit: e, At: p}
}

// Tail returns the block that anchors what is added before the next reply: the
// newest of a user or a tool, but none that may be temporary. There is no such
// block while the model is in the middle of a turn.
func (s *Situation) Tail() (Position, bool) {
	end := Unfinished(s.History)
	from, to, _ := NewestReply(s.History, end)
	// Words that the reply is to go on from bind nothing, but the rest of an unfinished reply does.
	if awaitsProvider(s.History[from:to]) || Holds(s.History[end:], func(b *Block) bool { return b.Kind != Text }) {
		return Position{}, false
	}
	var newest, lasting, marked *Position
	temporary := s.Temporary - CountBlocks(s.History[end:])
	for i := end - 1; i >= to && marked == nil; i-- {
		m := s.History[i]
		for j := len(m.Blocks) - 1; j >= 0 && marked == nil; j-- {
			if temporary--; m.Role == Operator {
				continue
			}
			here := &Position{i, j}
			if newest == nil {
				newest = here
			}
			if lasting == nil && temporary < 0 {
				lasting = here
			}
			if _, ok := m.Blocks[j].OwnMarker(); ok && temporary < 0 && !s.AutoMarker.Set {
				marked = here
			}
		}
	}
	for _, p := range [...]*Position{marked, lasting, newest} {
		if p != nil {
			return *p, true
		}
	}
	return Position{}, false
}

// BeforeReply returns the block that anchors the reply to this request, and
// how many blocks of an unfinished reply it continues.
func (s *Situation) BeforeReply() (anchor Position, skip int, ok bool) {
	if anchor, ok = s.Tail(); ok {
		return anchor, CountBlocks(s.History[Unfinished(s.History):]), true
	}
	for i, m := range slices.Backward(s.History) {
		if m.Role == Assistant {
			skip += len(m.Blocks)
		} else if m.Role != Operator && len(m.Blocks) > 0 {
			return Position{i, len(m.Blocks) - 1}, skip, true
		}
	}
	return Position{}, 0, false
}

// awaitsProvider reports whether a reply holds a call that the provider has yet to finish.
func awaitsProvider(reply []*Message) bool {
	open := map[string]bool{}
	for _, m := range reply {
		for _, b := range m.Blocks {
			if b.Open {
				open[b.ID] = true
			} else {
				delete(open, b.ID)
			}
		}
	}
	return len(open) > 0
}

// Restart returns the message from which the provider reads the history.
func Restart(history []*Message) int {
	for i := len(history) - 1; i > 0; i-- {
		for _, b := range history[i].Blocks {
			if b.Restarts {
				return i
			}
		}
	}
	return 0
}

// FirstWords returns the message that opening attachments go in.
func FirstWords(history []*Message) (int, bool) {
	for i, m := range history {
		if m.Role == User && len(m.Blocks) > 0 && m.Blocks[0].Kind != Result {
			return i, true
		}
	}
	return 0, false
}
