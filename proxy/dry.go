package proxy

import (
	"context"
	"slices"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/replay"
)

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
