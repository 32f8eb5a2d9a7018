package attachments

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// Extend gives the model whatever it has not been shown of the client's
// present rules and facts, and of the other stages' notes.
func Extend(s *conv.Situation) conv.Outcome {
	added, ok := addedRules(s)
	if !ok || len(added) > 0 && (!s.Abilities.OperatorMessages || s.Head.Alone) {
		return conv.Outcome{Epoch: conv.EpochRules}
	}
	changes := changedFacts(slices.Concat(s.Brief.Facts, s.Notes), visible(s))
	if len(changes) == 0 && len(added) == 0 {
		return conv.Outcome{}
	}
	if first, ok := conv.FirstWords(s.History); ok && s.Opens && !s.Head.Adopted && !conv.Holds(s.History, func(b *conv.Block) bool { return b.Restarts }) {
		return conv.Outcome{Edits: opening(s, first, changes)}
	}
	tail, ok := s.Tail()
	switch {
	case !ok && len(added) > 0:
		return conv.Outcome{Epoch: conv.EpochRules}
	case !ok && conv.CountBlocks(s.History) == 0:
		return conv.Outcome{Epoch: conv.EpochFacts}
	case !ok:
		// The model is in the middle of a turn, and hears of this at the next.
		return conv.Outcome{}
	}
	e := &conv.Edit{Kind: conv.Announcement, Text: reminder(s.Head.Tag, changes, added), Shows: shows(changes)}
	for _, a := range added {
		e.Rules = append(e.Rules, a.Sum)
	}
	if !s.Abilities.OperatorMessages {
		m := s.History[tail.Message]
		b := m.Blocks[tail.Block]
		if e.Kind, e.Joined = conv.Inline, !wire.Beside(s.Dialect, s.Abilities, m, b); e.Joined && b.Kind == conv.Other {
			return conv.Outcome{Epoch: conv.EpochFacts}
		}
	}
	return conv.Outcome{Edits: []conv.Placed{s.Place(e, tail)}}
}

// opening puts the facts before the user's first words, one attachment for each pace, the steadiest first.
func opening(s *conv.Situation, first int, changes []change) []conv.Placed {
	m := s.History[first]
	var edits []conv.Placed
	for pace := conv.Steady; pace <= conv.Restless; pace++ {
		group := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.fact.Pace != pace })
		if len(group) > 0 {
			edits = append(edits, conv.Placed{At: conv.Position{Message: first}, Edit: &conv.Edit{
				Kind: conv.Opening, Pace: pace, Text: reminder(s.Head.Tag, group, nil), Shows: shows(group),
				Joined: !wire.Beside(s.Dialect, s.Abilities, m, m.Blocks[0]),
			}})
		}
	}
	return edits
}

// readable returns the edits that the provider still shows the model.
func readable(s *conv.Situation) []conv.Placed {
	if len(s.Edits) == 0 {
		return nil
	}
	restart := conv.Restart(s.History)
	if restart == 0 {
		return s.Edits
	}
	return slices.DeleteFunc(slices.Clone(s.Edits), func(e conv.Placed) bool { return e.At.Message < restart })
}

// visible returns the state of each fact as the model sees it.
func visible(s *conv.Situation) map[string]conv.Shown {
	state := map[string]conv.Shown{}
	for _, shown := range s.Head.Shows {
		state[shown.Key] = shown
	}
	for _, e := range readable(s) {
		for _, shown := range e.Shows {
			if !shown.Base.IsZero() && state[shown.Key].Sum != shown.Base {
				// The list that this amended is gone, so the model knows only a part.
				shown.Sum, shown.Items = shown.Base.Then(shown.Sum), nil
			}
			state[shown.Key] = shown
		}
	}
	return state
}

// change is a fact that differs from what the model sees.
type change struct {
	// fact has no Sum if it no longer holds.
	fact conv.Fact
	// was is the zero value if the model has not heard of the fact.
	was conv.Shown
}

// amends reports whether the change is sent as the entries that differ.
func (c change) amends() bool { return len(c.was.Items) > 0 && len(c.fact.Items) > 0 }

func changedFacts(present []conv.Fact, state map[string]conv.Shown) []change {
	var changes []change
	for _, f := range present {
		if was := state[f.Key]; was.Sum != f.Sum {
			changes = append(changes, change{f, was})
		}
		delete(state, f.Key)
	}
	gone := len(changes)
	for key, was := range state {
		if !was.Sum.IsZero() {
			changes = append(changes, change{conv.Fact{Key: key, Label: was.Label}, was})
		}
	}
	slices.SortFunc(changes[gone:], func(a, b change) int { return cmp.Compare(a.fact.Key, b.fact.Key) })
	return changes
}

func shown(f conv.Fact) conv.Shown {
	state := conv.Shown{Key: f.Key, Label: f.Label, Sum: f.Sum}
	if len(f.Items) > 0 {
		state.Items = make(map[string]uint64, len(f.Items))
		for _, item := range f.Items {
			state.Items[item.Name] += conv.SumText(item.Text).Short()
		}
	}
	return state
}

func shows(changes []change) []conv.Shown {
	states := make([]conv.Shown, len(changes))
	for i, c := range changes {
		if states[i] = shown(c.fact); c.amends() {
			states[i].Base = c.was.Sum
		}
	}
	return states
}

// Manages reports whether the model has some of the client's facts or rules from attachments.
func Manages(s *conv.Situation) bool { return s.Head.MovedFacts || SpeaksForClient(s.Edits) }

// SpeaksForClient reports whether any of the edits delivers the client's facts or rules, and not only notes.
func SpeaksForClient(edits []conv.Placed) bool {
	return slices.ContainsFunc(edits, func(e conv.Placed) bool {
		return len(e.Rules) > 0 || slices.ContainsFunc(e.Shows, func(shown conv.Shown) bool { return !strings.HasPrefix(shown.Key, conv.NotePrefix) })
	})
}
