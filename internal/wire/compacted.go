package wire

import (
	"bytes"
	"slices"
	"strings"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// WithoutAttachments returns the body of a reply to a compaction request with
// the given texts taken out. Such a reply repeats the user's messages, which the
// client then keeps: an attachment among them would stay there, and go stale.
func WithoutAttachments(body []byte, attachments []string) []byte {
	if !valid(body) || len(attachments) == 0 {
		return body
	}
	o := parseObject(bytes.TrimSpace(body))
	var output []*conv.Message
	changed := false
	for raw := range elements(o.get("output")) {
		if raw[0] != '{' {
			return body
		}
		m := parseMessage(conv.Responses, raw)
		blocks := make([]*conv.Block, 0, len(m.Blocks))
		for _, b := range m.Blocks {
			if b = withoutTexts(b, attachments); b != nil {
				blocks = append(blocks, b)
			}
		}
		if !slices.Equal(blocks, m.Blocks) {
			if m, changed = m.With(blocks), true; len(blocks) == 0 {
				continue
			}
		}
		output = append(output, m)
	}
	if !changed {
		return body
	}
	w := &writer{dialect: conv.Responses}
	list(w, output, w.message)
	return withMember(o.raw, "output", bytes.Join(w.segments, nil))
}

// withoutTexts returns b without the texts that were joined to it, or nil if it is one of them.
func withoutTexts(b *conv.Block, texts []string) *conv.Block {
	if b.Kind != conv.Text {
		return b
	}
	whole := b.Text()
	rest := whole
	for _, text := range texts {
		for _, form := range [...]string{text + "\n\n", "\n\n" + text, text} {
			rest = strings.Replace(rest, form, "", 1)
		}
	}
	switch rest {
	case whole:
		return b
	case "":
		return nil
	}
	return b.WithText(conv.NewText(rest))
}
