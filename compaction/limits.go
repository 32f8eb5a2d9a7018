package compaction

import (
	"path"

	"github.com/thermos-proxy/thermos/compaction/cut"
	"github.com/thermos-proxy/thermos/internal/conv"
)

// Limits say which results are cut.
type Limits struct {
	// Default is the size in bytes over which a result is cut. Zero means cut.DefaultLimit.
	Default int
	// Tools overrides it by tool name or glob. The longest pattern that matches counts, and Never exempts a tool.
	Tools map[string]int
}

// Never is the limit of a tool whose results are never cut.
const Never = -1

func (l Limits) ordinary() int {
	if l.Default == 0 {
		return cut.DefaultLimit
	}
	return l.Default
}

// lowest is the size under which nothing is cut.
func (l Limits) lowest() int {
	lowest := l.ordinary()
	for _, limit := range l.Tools {
		if limit != Never {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}

// of returns the limit for the result of call, which may be nil.
func (l Limits) of(call *conv.Block) int {
	if call == nil {
		return l.ordinary()
	}
	limit, matched := l.ordinary(), ""
	for pattern, own := range l.Tools {
		if ok, _ := path.Match(pattern, call.Name); ok && (len(pattern) > len(matched) || len(pattern) == len(matched) && pattern < matched) {
			limit, matched = own, pattern
		}
	}
	if matched == "" && limit != Never && cut.IsFileRead(call.Name, []byte(call.Literal.String())) {
		return max(limit, cut.FileReadLimit)
	}
	return limit
}
