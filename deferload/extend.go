package deferload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/tokens"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// difference is how the client's present tools differ from those that the model knows.
type difference struct {
	// unknown are tools that the model cannot call, and changed those that it knows in another form.
	unknown, changed []*conv.Tool
	// withdrawn are the sorted names of tools that it knows and the client no longer has.
	withdrawn []string
}

// knowledge returns how the model knows the tool called name, if it does.
func knowledge(h *conv.Head, changes map[string]conv.Known, name string) conv.Known {
	sum, resident := h.Resident[name]
	// A definition shown as text leaves the resident one in force.
	if known, ok := changes[name]; ok && (!resident || known.Standing != conv.Quoted) {
		return known
	}
	if resident {
		return conv.Known{Standing: conv.Resident, Sum: sum}
	}
	return conv.Known{}
}

func differ(s *conv.Situation, changes map[string]conv.Known) difference {
	var d difference
	resident := 0
	for _, t := range s.Brief.Tools {
		if _, ok := s.Head.Resident[t.Name]; ok {
			resident++
		}
		switch known := knowledge(s.Head, changes, t.Name); {
		case known.Standing == 0 || known.Standing == conv.Removed:
			d.unknown = append(d.unknown, t)
		case known.Sum != t.Sum:
			d.changed = append(d.changed, t)
		}
	}
	for _, own := range [...]string{s.Head.Own.Search, s.Head.Own.Call, s.Head.Own.Read} {
		if _, ok := s.Head.Resident[own]; ok {
			resident++
		}
	}
	if resident >= len(s.Head.Resident) && len(changes) == 0 {
		return d
	}
	present := make(map[string]bool, len(s.Tools))
	for _, t := range s.Tools {
		present[t.Name] = true
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.Head.Resident)), slices.Collect(maps.Keys(changes))) {
		if !present[name] && !s.Head.Own.Has(name) && changes[name].Standing != conv.Removed {
			d.withdrawn = append(d.withdrawn, name)
		}
	}
	slices.Sort(d.withdrawn)
	d.withdrawn = slices.Compact(d.withdrawn)
	return d
}

// Extend brings the model's tools up to date with the client's without
// touching the head: through the catalogue where there is one, and otherwise
// by the API's own means of appending.
func (st *Stage) Extend(s *conv.Situation) conv.Outcome {
	changes := s.ToolChanges()
	d := differ(s, changes)
	if !s.Opens && (conflicts(s, d, changes) || s.Head.Alone && len(d.unknown)+len(d.changed)+len(d.withdrawn) > 0) {
		return conv.Outcome{Epoch: conv.EpochTools}
	}
	a, change := s.Abilities, &conv.Edit{Kind: conv.ToolChange}
	add := func(tools ...*conv.Tool) {
		for _, t := range tools {
			change.Added = append(change.Added, conv.Define(t))
		}
	}
	searches := s.Declares(s.Head.Own.Search)
	if !searches && a.AddTools && s.MayHide() && st.wantsSearch(s, d) {
		add(ownTools(s.Head)...)
		searches = true
	}

	var out conv.Outcome
	var revised []conv.Item
	for _, t := range slices.Concat(d.unknown, d.changed) {
		known := knowledge(s.Head, changes, t.Name)
		switch {
		case searches && t.Function && known.Standing == 0 && !slices.Contains(s.Chosen, t.Name):
			// The catalogue lists it.
		case searches && t.Function && !s.Head.Native && known.Standing != conv.Removed:
			revised = append(revised, conv.Item{Name: t.Name, Text: definitionText(t) + " (call it through " + s.Head.Own.Call + ")"})
		case known.Standing == conv.Resident && (!a.ReviseTools || !s.FreeToolChanges) && st.onlyReworded(s.Head, t):
			revised = append(revised, conv.Item{Name: t.Name, Text: definitionText(t)})
		case a.ReviseTools && t.Function, a.AddTools && t.Function && known.Standing == 0:
			add(t)
		default:
			return conv.Outcome{Epoch: conv.EpochTools}
		}
	}
	switch {
	case len(d.withdrawn) == 0:
	case s.MayHide() && (searches || a.AddTools && !a.ReviseTools) && allFunctions(s.Head, d.withdrawn):
		out.Notes = append(out.Notes, withdrawnNote(d.withdrawn))
	case a.ReviseTools && allFunctions(s.Head, d.withdrawn):
		change.Removed = d.withdrawn
	default:
		return conv.Outcome{Epoch: conv.EpochTools}
	}
	if len(revised) > 0 {
		slices.SortFunc(revised, func(a, b conv.Item) int { return cmp.Compare(a.Name, b.Name) })
		out.Notes = append(out.Notes, list("revised", "changed tool definitions", "These replace earlier ones.", revised))
	}
	if searches {
		for _, added := range change.Added {
			changes[added.Name] = conv.Known{Standing: conv.Added, Sum: added.Sum}
		}
		out.Notes = append(out.Notes, st.listings(s, changes)...)
	}
	if tail, ok := s.Tail(); ok && len(change.Added)+len(change.Removed) > 0 {
		out.Edits = append(out.Edits, s.Place(change, tail))
	}
	return out
}

// conflicts reports whether the request cannot be valid, or cannot be answered, under the head in force.
func conflicts(s *conv.Situation, d difference, changes map[string]conv.Known) bool {
	h := s.Head
	hasOwn := s.Declares(h.Own.Search) || s.Declares(h.Own.Read)
	// A request with no tools never gains one, but for skills.
	if len(s.Tools) == 0 && len(d.withdrawn) > 0 || hasOwn && !s.MayHide() {
		return true
	}
	isOwn := func(t *conv.Tool) bool { return h.Own.Has(t.Name) }
	isKnown := func(t *conv.Tool) bool { return isOwn(t) || knowledge(h, changes, t.Name).Standing != 0 }
	if slices.ContainsFunc(s.Tools, isOwn) || slices.ContainsFunc(s.Deferred, isKnown) {
		return true
	}
	for _, name := range s.Chosen {
		named := func(t *conv.Tool) bool { return t.Name == name }
		standing := knowledge(h, changes, name).Standing
		choosable := standing == conv.Resident || standing == conv.Loaded || s.Abilities.AddTools && wire.ChoosesAddedTools(s.Dialect)
		if !choosable && slices.ContainsFunc(s.Tools, named) || slices.ContainsFunc(d.changed, named) {
			return true
		}
	}
	// The client's own references and removals must find the tools that they name.
	var namesUnknown func(b *conv.Block) bool
	namesUnknown = func(b *conv.Block) bool {
		names := b.Kind == conv.Reference || b.Kind == conv.Addition || b.Kind == conv.Removal
		return names && slices.ContainsFunc(d.unknown, func(t *conv.Tool) bool { return t.Name == b.Name }) || slices.ContainsFunc(b.Parts, namesUnknown)
	}
	return conv.Holds(s.History[min(s.Fresh, len(s.History)):], namesUnknown)
}

// wantsSearch reports whether a conversation that began without the search tool should be given it now.
func (st *Stage) wantsSearch(s *conv.Situation, d difference) bool {
	joined := tokens.Estimate(conv.ToolBytes(d.unknown))
	return joined > st.budget/2 && joined+tokens.Estimate(conv.ToolBytes(s.Head.Tools)) > st.budget && !s.DefersItself() ||
		st.skills != nil && len(s.Tools) > 0 && !s.Forced && s.Fresh > 0
}

// allFunctions reports whether the tools with these sorted names are run by the client. A call to any other cannot be intercepted.
func allFunctions(h *conv.Head, names []string) bool {
	return !slices.ContainsFunc(h.Tools, func(t *conv.Tool) bool {
		_, named := slices.BinarySearch(names, t.Name)
		return named && !t.Function
	})
}

func withdrawnNote(names []string) conv.Note {
	items := make([]conv.Item, len(names))
	for i, name := range names {
		items[i] = conv.Item{Name: name, Text: name}
	}
	return list("withdrawn", "list of withdrawn tools, which are no longer available", "", items)
}

// listings are the notes that say what the search tool can load.
func (st *Stage) listings(s *conv.Situation, changes map[string]conv.Known) []conv.Note {
	var notes []conv.Note
	if c := st.catalogue(s, changes); len(c.tools) > 0 {
		notes = append(notes, c.listing)
	}
	if note, ok := st.skillListing(s.Head.Own.Search); ok {
		notes = append(notes, note)
	}
	return notes
}

// Deferred returns how many of the client's tools are kept out of the head.
func Deferred(s *conv.Situation) int {
	if !s.Declares(s.Head.Own.Search) {
		return 0
	}
	n := 0
	for _, t := range s.Tools {
		if _, resident := s.Head.Resident[t.Name]; !resident {
			n++
		}
	}
	return n
}

// Manages reports whether the model has some of its tools from outside the head.
func Manages(s *conv.Situation) bool {
	return s.Declares(s.Head.Own.Search) || slices.ContainsFunc(s.Edits, func(e conv.Placed) bool { return e.Kind == conv.ToolChange })
}
