package proxy

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/thermos-proxy/thermos/attachments"
	"github.com/thermos-proxy/thermos/compaction"
	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
	"github.com/thermos-proxy/thermos/internal/replay"
	"github.com/thermos-proxy/thermos/layering"
)

// planner holds the stages, and one ledger for them to decide against.
type planner struct {
	ledger   *ledger.Ledger
	loader   *deferload.Stage
	limits   compaction.Limits
	facts    *attachments.Stage
	traffic  *layering.Traffic
	replayer *replay.Replayer
	disabled []Stage
	log      *slog.Logger
}

var allStages = []Stage{Deferload, Compaction, Attachments, Layering}

func (p *Proxy) newPlanner(s store.Store, disabled []Stage) *planner {
	l := ledger.New(s, p.parser)
	return &planner{
		ledger: l, loader: p.loader, limits: p.options.Cut, facts: attachments.New(p.options.Facts),
		traffic: layering.NewTraffic(), replayer: replay.New(), disabled: disabled, log: p.options.Log,
	}
}

// shape passes a new head through the stages. hasCuts means that earlier epochs cut results, which must stay readable.
func (t *turn) shape(ctx context.Context, s *conv.Situation, hasCuts bool) {
	tidy := layering.Tidy(s)
	t.run(Layering, !tidy, func() { layering.MoveInstructions(s) })
	t.run(Deferload, true, func() { t.loader.Open(s) })
	// A tidy client is left alone unless it needs its tools deferred or was to be given skills.
	if s.Head.Alone = tidy && !s.Declares(s.Head.Own.Search); s.Head.Alone {
		return
	}
	t.run(Compaction, true, func() { compaction.Open(s, hasCuts) })
	t.run(Attachments, !tidy, func() { t.facts.Open(s) })
	t.run(Layering, true, func() {
		layering.Open(s, func(set conv.Hash) []*conv.Tool { return t.thread.WarmForm(ctx, set, s.Abilities.TTL) })
	})
}

// extend passes a request through the stages under the head in force. It
// returns their new edits, or why that head cannot serve.
//
// A stage that is off starts nothing. But a conversation whose tools or facts
// it already keeps current still needs that: the model must not go stale.
func (t *turn) extend(s *conv.Situation) (edits []*conv.Edit, epoch string) {
	steps := [...]struct {
		stage  Stage
		extend func() conv.Outcome
		upkeep bool
	}{
		{Deferload, func() conv.Outcome { return t.loader.Extend(s) }, deferload.Manages(s)},
		{Compaction, func() conv.Outcome { return compaction.Extend(s, t.limits) }, false},
		{Attachments, func() conv.Outcome { return attachments.Extend(s) }, attachments.Manages(s)},
	}
	for _, step := range steps {
		var out conv.Outcome
		off := t.off(step.stage) && !step.upkeep
		if off && step.stage == Compaction || !t.guard(step.stage, func() { out = step.extend() }) {
			continue
		}
		switch {
		case out.Epoch != "":
			return nil, out.Epoch
		case off && step.stage == Deferload && len(out.Edits)+len(out.Notes) > 0:
			return nil, conv.EpochTools
		case off && step.stage == Attachments && attachments.SpeaksForClient(out.Edits):
			return nil, conv.EpochFacts
		}
		s.Edits, s.Notes = append(s.Edits, out.Edits...), append(s.Notes, out.Notes...)
		for _, e := range out.Edits {
			edits = append(edits, e.Edit)
		}
	}
	if t.off(Layering) && !s.Edited() && conv.ExactOf(s.Tools, s.System) != s.Head.Exact && !s.Opens {
		return nil, conv.EpochTools
	}
	return edits, ""
}

// prompt returns what goes upstream: the edits in force replayed, then the markers.
// underway means that hidden rounds follow the client's history.
func (t *turn) prompt(underway bool) *conv.Prompt {
	s := t.situation
	p := t.replayer.Prompt(s)
	t.outlook.Underway = underway
	t.run(Layering, !t.dry, func() { p = layering.Mark(s, p, t.outlook) })
	if s.Head.LeavesInstructions && len(s.System) < len(t.view.System) {
		p.System = slices.Concat(t.view.System[:1], p.System)
	}
	return p
}

// off reports whether a stage may start nothing new in this request.
func (t *turn) off(stage Stage) bool {
	return t.view.HeldHistory || slices.Contains(t.disabled, stage)
}

func (t *turn) run(stage Stage, applies bool, step func()) {
	if applies && !t.off(stage) {
		t.guard(stage, step)
	}
}

// guard runs one step of a stage, and reports false if it panicked, now or earlier in this request.
func (t *turn) guard(stage Stage, step func()) (ok bool) {
	if t.panicked != "" && t.panicked == stage {
		return false
	}
	defer func() {
		// The value may quote a prompt, and the stack does not.
		if recover() != nil {
			t.panicked = stage
			t.log.Error("a stage failed, and made no new edits to this request", "stage", stage, "stack", string(debug.Stack()))
		}
	}()
	step()
	return true
}
