// Package layering keeps the head of a prompt stable and says where the
// provider should cache: which clients to leave alone, the form of the tools,
// and the cache markers. It is pure but for Traffic, which remembers what was
// sent lately.
package layering

import (
	"slices"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// Tidy reports whether the client looks after its own cache and keeps its head
// steady, so that its rules and facts are left as they are.
func Tidy(s *conv.Situation) bool {
	if s.Abilities.LateInstructions && len(s.System) > 0 && s.System[0].Instructions && len(s.System[0].Blocks) > 0 {
		// However steady, these rules are never cached where they are.
		return false
	}
	marks := s.Markers(&s.Prompt) > 0 || s.CacheKey != ""
	// These clients send each change to their lists themselves. A side request of theirs has no tools and no markers.
	if s.Attribution != nil && (marks || len(s.Tools) == 0) || s.Brief.ReportsItself {
		return !s.Brief.DatesSystem
	}
	searches := slices.ContainsFunc(s.Tools, func(t *conv.Tool) bool {
		return strings.EqualFold(strings.ReplaceAll(t.Name, "_", ""), "toolsearch")
	})
	return marks && len(s.Brief.Facts) == 0 && (searches || s.DefersItself())
}

// MoveInstructions turns the instructions field into the message that opens the
// conversation, where the field is never cached or cannot be marked.
func MoveInstructions(s *conv.Situation) {
	h, a := s.Head, s.Abilities
	if len(h.System) == 0 || !h.System[0].Instructions || len(h.System[0].Blocks) == 0 || !a.LateInstructions && a.Markers == conv.NoMarkers {
		return
	}
	moved := &conv.Message{Role: conv.Operator, Blocks: []*conv.Block{conv.NewText(h.System[0].Blocks[0].Text())}}
	h.System, h.MovedInstructions = slices.Concat([]*conv.Message{moved}, h.System[1:]), true
}

// Open finishes a head that is being opened. warm returns an equal set of
// tools in the form that is still cached, or nil.
func Open(s *conv.Situation, warm func(set conv.Hash) []*conv.Tool) {
	h := s.Head
	if len(h.Tools) > 1 {
		h.Form = conv.ToolSet(h.Tools)
		if form := warm(h.Form); len(form) == len(h.Tools) {
			h.Tools = form
		}
	}
	if s.Abilities.CacheKey {
		// Any two prompts that open alike may share a prefix, and a different key would keep them apart.
		opening := ""
		if len(h.Tools) > 0 {
			opening = h.Tools[0].Name
		} else if len(s.Brief.Rules) > 0 {
			opening = s.Brief.Rules[0].Text
		}
		h.CacheKey = "thermos-" + conv.SumText(opening).String()[:16]
	}
}
