// Package compaction cuts oversized tool results, once, when they are first
// seen, and answers the tool that reads them back. The client resends every
// original, so a read-back is served from the request and nothing is stored.
// It is pure.
package compaction

import (
	"slices"

	"github.com/thermos-proxy/thermos/compaction/cut"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/tokens"
)

// Open declares the reader in a head that is being opened, unless it can as well be added when first needed.
func Open(s *conv.Situation, hasCuts bool) {
	if !mayCut(s) || s.Head.Adopted {
		return
	}
	untouched := s.Markers(&s.Prompt) > 0 && len(s.Brief.Facts) == 0 && len(s.Head.Tools) == len(s.Tools)
	if s.Abilities.AddTools && !hasCuts && (untouched || isSmall(s) || s.FreeToolChanges) {
		return
	}
	if s.Abilities.MaxTools == 0 || len(s.Head.Tools) < s.Abilities.MaxTools {
		s.Head.Declare(reader(s.Head.Own.Read, isSmall(s)))
	}
}

func mayCut(s *conv.Situation) bool {
	// A model that is made to call one tool is not in a loop, and could not read anything back.
	return len(s.Tools) > 0 && s.MayHide() && !s.Head.Alone && (!s.Forced || len(s.Chosen) == 0)
}

// isSmall reports whether the reader's full definition would add more than a few hundredths to the prompt.
func isSmall(s *conv.Situation) bool {
	const smallTokens = 4000
	return tokens.Estimate(conv.ToolBytes(s.Tools)+conv.Bytes(s.System)+conv.Bytes(s.History)) < smallTokens
}

// Extend cuts the oversized results that no model has been sent yet.
func Extend(s *conv.Situation, limits Limits) conv.Outcome {
	if !mayCut(s) || len(s.Chosen) > 0 || s.NoCalls {
		return conv.Outcome{}
	}
	cuts, saved := freshCuts(s, limits)
	if len(cuts) == 0 || s.Declares(s.Head.Own.Read) {
		return conv.Outcome{Edits: cuts}
	}
	tail, ok := s.Tail()
	// Where adding a tool may cost a miss, a cut has to save about half of what would be written again.
	pays := s.FreeToolChanges || 2*saved > conv.ToolBytes(s.Head.Tools)+conv.Bytes(s.System)+conv.Bytes(s.History[:s.Fresh])
	if !ok || !s.Abilities.AddTools || !pays {
		return conv.Outcome{}
	}
	declare := &conv.Edit{Kind: conv.ToolChange, Added: []conv.Definition{conv.Define(reader(s.Head.Own.Read, false))}}
	return conv.Outcome{Edits: append(cuts, s.Place(declare, tail))}
}

func freshCuts(s *conv.Situation, limits Limits) (cuts []conv.Placed, saved int) {
	lowest := limits.lowest()
	// Most requests cut nothing, and need no handles.
	var taken handles
	for i := s.Fresh; i < len(s.History); i++ {
		for j, b := range s.History[i].Blocks {
			at := conv.Position{Message: i, Block: j}
			if b.Kind != conv.Result || b.Size <= lowest || slices.ContainsFunc(s.Edits, func(e conv.Placed) bool { return e.Kind == conv.Cut && e.At == at }) {
				continue
			}
			limit, text := limits.of(callOf(s.History[:i], b.ID)), b.Text()
			if limit == Never || len(text) <= limit {
				continue
			}
			if taken == nil {
				taken = handlesOf(s.Edits)
			}
			e := &conv.Edit{Kind: conv.Cut, Reader: s.Head.Own.Read, Handle: taken.free(b.ID)}
			if pieces := cut.Plan(text, cut.Options{Keep: limit / 2, Reader: e.Reader, ID: e.Handle}); pieces != nil {
				e.Excerpt = conv.NewExcerpt(b, text, pieces)
				taken.take(e.Handle)
				cuts, saved = append(cuts, s.Place(e, at)), saved+len(text)-limit/2
			}
		}
	}
	return cuts, saved
}

// callOf returns the newest call with the given id, or nil.
func callOf(history []*conv.Message, id string) *conv.Block {
	for _, m := range slices.Backward(history) {
		for _, b := range m.Blocks {
			if b.Kind == conv.Call && b.ID == id {
				return b
			}
		}
	}
	return nil
}
