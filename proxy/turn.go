package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/thermos-proxy/thermos/attachments"
	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
	"github.com/thermos-proxy/thermos/internal/replay"
	"github.com/thermos-proxy/thermos/internal/wire"
	"github.com/thermos-proxy/thermos/layering"
)

// arrival is what is known of a request before the ledger is asked.
type arrival struct {
	view       *conv.View
	abilities  conv.Abilities
	credential conv.Hash
	now        time.Time
	// freeToolChanges is for conv.Situation.
	freeToolChanges bool
	// dry means that old edits are replayed and nothing is decided or recorded.
	dry bool
	// unanswered means that no model has seen the history, whatever it holds.
	unanswered bool
}

// turn is one request's way through a planner: it finds the head that can
// serve the request, or opens one, and records what was decided.
type turn struct {
	*planner
	arrival
	thread *ledger.Thread
	brief  *conv.Brief
	// unread means that the client's head could not be taken apart.
	unread bool

	situation *conv.Situation
	decision  ledger.Decision
	// epoch is why a new one began in a known conversation.
	epoch    string
	request  layering.Request
	outlook  layering.Outlook
	panicked Stage
}

// maxEpochsTried bounds the search for an earlier head, which a handoff between agents comes back to.
const maxEpochsTried = 4

// recall begins a turn.
func (p *planner) recall(ctx context.Context, a arrival) (*turn, error) {
	t := &turn{planner: p, arrival: a}
	t.brief = t.briefOf(a.view)
	t.unread = t.panicked != ""
	var err error
	t.thread, err = p.ledger.Recall(ctx, ledger.Query{
		View: a.view, Credential: a.credential, Steady: t.brief.Steady, Exact: conv.ExactOf(a.view.Tools, a.view.System).Sum(),
		Now: a.now, TTL: a.abilities.TTL,
	})
	return t, err
}

func (t *turn) briefOf(v *conv.View) *conv.Brief {
	var brief *conv.Brief
	if !t.guard(Attachments, func() { brief = t.facts.Brief(v) }) {
		return attachments.Literal(v)
	}
	return brief
}

func (t *turn) known() bool { return len(t.thread.Turns) > 0 }

// settle decides how the request is sent and makes that durable.
func (t *turn) settle(ctx context.Context) error {
	for {
		requests := t.requestsSoFar()
		if err := t.decide(ctx); err != nil {
			return err
		}
		records, err := t.thread.Fix(&t.decision)
		if err != nil {
			return err
		}
		t.situation.Head = t.decision.Head
		err = t.thread.Record(ctx, t.decision, records)
		if errors.Is(err, ledger.ErrRaced) {
			continue
		}
		t.request = layering.Request{Situation: t.situation, Scope: t.credential, Now: t.now, Turn: requests, Reuse: t.thread.Growth.Reuse}
		t.outlook = t.traffic.Observe(t.request)
		if err != nil && len(t.decision.Edits) == 0 && !t.decision.Epoch.IsZero() {
			// With nothing new to remember, the next request can do without this turn.
			return unrecordedError{err}
		}
		return err
	}
}

// everEdited reports whether any earlier request of the conversation went upstream changed, markers aside.
func (t *turn) everEdited(ctx context.Context) bool {
	return slices.ContainsFunc(t.thread.Turns, func(past *ledger.Turn) bool {
		head, err := t.thread.Head(ctx, past)
		return len(past.Edits) > 0 || err != nil || head.Rewritten
	})
}

// unrecordedError means that a request can be sent as decided, though the ledger took no record of it.
type unrecordedError struct{ error }

// requestsSoFar counts, up to two, the requests of the conversation before this one.
func (t *turn) requestsSoFar() int {
	turns := t.thread.Turns
	switch {
	case len(turns) == 0:
		return 0
	case turns[0].Growth.Messages == turns[len(turns)-1].Growth.Messages:
		return 1
	}
	return 2
}

// decide continues the newest epoch that can serve the request, or else opens one.
func (t *turn) decide(ctx context.Context) error {
	var tried []conv.Hash
	var newest *conv.Head
	t.epoch = ""
	for _, past := range slices.Backward(t.thread.Turns) {
		if slices.Contains(tried, past.Epoch) {
			continue
		}
		if tried = append(tried, past.Epoch); len(tried) > maxEpochsTried {
			break
		}
		head, err := t.thread.Head(ctx, past)
		if err != nil {
			return err
		}
		s := t.situate(head, past.Epoch)
		reason := replay.Refusal(head, s.Edits, t.abilities)
		var edits []*conv.Edit
		switch {
		case reason != "":
		case !t.unread:
			edits, reason = t.extend(s)
		case past.Exact != t.thread.Exact:
			// There is no telling what changed, and the model must not miss it.
			reason = "rules"
		}
		if reason == "" {
			t.situation, t.decision, t.epoch = s, ledger.Decision{Head: head, Epoch: past.Epoch, Edits: edits}, ""
			return nil
		}
		if newest == nil {
			newest, t.epoch = head, reason
		}
	}
	t.open(ctx, newest)
	return nil
}

// situate returns the request under a head, with the edits in force there.
func (t *turn) situate(head *conv.Head, epoch conv.Hash) *conv.Situation {
	s := &conv.Situation{
		View: t.view, Brief: t.brief, Abilities: t.abilities, Head: head, Opens: epoch.IsZero(),
		Fresh: t.thread.Seen, Temporary: t.thread.Growth.Temporary,
	}
	if head.LeavesInstructions && len(t.view.System) > 0 && t.view.System[0].Instructions {
		view := *t.view
		view.System = view.System[1:]
		s.View, s.Brief = &view, t.briefOf(&view)
	}
	t.placeEdits(s, epoch)
	return s
}

func (t *turn) placeEdits(s *conv.Situation, epoch conv.Hash) {
	s.Edits = nil
	for _, past := range t.thread.Turns {
		for _, e := range past.Edits {
			if foreign := past.Epoch != epoch; !foreign || replay.Carries(e, s) {
				s.Edits = append(s.Edits, conv.Placed{Edit: e, Foreign: foreign})
			}
		}
	}
	s.Edits = replay.Place(s.History, s.Edits)
	s.FreeToolChanges = t.freeToolChanges || slices.ContainsFunc(s.Edits, func(e conv.Placed) bool { return e.Kind == conv.ToolChange })
}

// open begins an epoch. before is the head that could not serve, if there was one.
func (t *turn) open(ctx context.Context, before *conv.Head) {
	// What a model has answered without thermos must stay as it was, and so must what a provider may come to hold.
	begun := !t.unanswered && conv.Holds(t.view.History, func(b *conv.Block) bool { return b.Signed() || b.Kind == conv.Call })
	s := t.verbatim(before, !t.known() && (begun || t.view.Stored) || len(t.view.History) == 0 || t.unread)
	if s.Head.Adopted && deferload.Overflows(s) && !t.unread {
		s = t.verbatim(before, false)
	}
	if s.Head.Adopted {
		s.Head.Alone = layering.Tidy(s)
	} else {
		panicked := t.panicked
		hasCuts := slices.ContainsFunc(t.thread.Turns, func(past *ledger.Turn) bool {
			return slices.ContainsFunc(past.Edits, func(e *conv.Edit) bool { return e.Kind == conv.Cut })
		})
		if t.shape(ctx, s, hasCuts); t.panicked != panicked {
			s = t.verbatim(before, true)
		}
	}
	s.Head.Rewritten = conv.ExactOf(s.Head.Tools, s.Head.System) != conv.ExactOf(s.Tools, s.System)
	deferload.Retire(s, before)
	t.placeEdits(s, conv.Hash{})
	edits, _ := t.extend(s)
	if t.panicked != "" && s.Head.Rewritten {
		// Facts or tools that left the head may not have arrived anywhere else.
		s, edits = t.verbatim(before, true), nil
	}
	t.situation, t.decision = s, ledger.Decision{Head: s.Head, Edits: edits}
}

// verbatim returns the request under a new head that is still the client's own.
func (t *turn) verbatim(before *conv.Head, adopted bool) *conv.Situation {
	changedRules := before != nil && (before.LeavesInstructions || before.MovedInstructions && t.epoch == "rules")
	head := &conv.Head{
		Adopted: adopted, Native: t.abilities.References, Own: deferload.OwnNames(t.view), Resident: map[string]conv.Hash{},
		LeavesInstructions: t.abilities.LateInstructions && (adopted || changedRules || t.off(Layering)),
	}
	s := t.situate(head, conv.Hash{})
	head.Tools, head.System = s.Tools, s.System
	for _, tool := range s.Brief.Tools {
		head.Resident[tool.Name] = tool.Sum
	}
	attachments.Pin(s)
	return s
}

// replayOnly returns the turn with the old edits in force and no new ones, or
// nil if no recorded head can serve. A compaction request takes no tools.
func (t *turn) replayOnly(ctx context.Context, toolless bool) (*turn, error) {
	newest := t.thread.Newest()
	head, err := t.thread.Head(ctx, newest)
	if err != nil {
		return nil, err
	}
	t.situation = t.situate(head, newest.Epoch)
	if toolless {
		bare := *head
		bare.Tools, bare.Exact.Tools = t.view.Tools, conv.ExactOf(t.view.Tools, nil).Tools
		t.situation.Head = &bare
		return t, nil
	}
	trial := *t.situation
	trial.Edits = slices.Clone(trial.Edits)
	if _, reason := t.extend(&trial); reason != "" || replay.Refusal(head, t.situation.Edits, t.abilities) != "" {
		return nil, nil
	}
	return t, nil
}

// changes returns all that the turn changes in its request.
func (t *turn) changes(r *wire.Request) wire.Changes {
	head, a := t.situation.Head, t.abilities
	c := wire.Changes{Prompt: t.prompt(false), Style: a.Markers}
	c.DropBlock = t.thread.Newest().DropBlock && a.BindsReasoning && r.CanDropBlock()
	if t.dry {
		return c
	}
	if a.CacheKey && r.CacheKey == "" {
		c.CacheKey = head.CacheKey
	}
	c.AskUsage = a.StreamUsage && r.Stream && !r.AsksUsage() && !head.Alone && !t.view.HeldHistory && len(t.disabled) < len(allStages)
	return c
}

// attachmentTexts returns the attachments in force, as rendered.
func (t *turn) attachmentTexts() []string {
	var texts []string
	for _, e := range t.situation.Edits {
		if e.Text != "" {
			texts = append(texts, e.Text)
		}
	}
	return texts
}
