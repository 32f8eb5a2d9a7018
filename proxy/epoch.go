package proxy

import (
	"context"
	"slices"

	"github.com/thermos-proxy/thermos/attachments"
	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
	"github.com/thermos-proxy/thermos/internal/replay"
	"github.com/thermos-proxy/thermos/layering"
)

// maxEpochsTried bounds the search for an earlier head, which a handoff between agents comes back to.
const maxEpochsTried = 4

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
			reason = conv.EpochRules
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
	changedRules := before != nil && (before.LeavesInstructions || before.MovedInstructions && t.epoch == conv.EpochRules)
	head := &conv.Head{
		Adopted: adopted, Tag: t.ledger.Tag(), Native: t.abilities.References, Own: deferload.OwnNames(t.view), Resident: map[string]conv.Hash{},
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
