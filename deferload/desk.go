package deferload

import (
	"maps"
	"slices"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/wire"
)

// Desk judges and answers the calls of one reply. It is not safe for concurrent use.
type Desk struct {
	*conv.Situation
	stage *Stage
	known map[string]conv.Known
	// listed is the catalogue, once it has been needed.
	listed *catalogue
}

// Desk returns the desk for the reply to a request.
func (st *Stage) Desk(s *conv.Situation) *Desk {
	return &Desk{Situation: s, stage: st, known: s.ToolChanges()}
}

func (d *Desk) catalogue() *catalogue {
	if d.listed == nil {
		d.listed = d.stage.catalogue(d.Situation, d.known)
	}
	return d.listed
}

// present returns the client's tool of that name, or nil.
func (d *Desk) present(name string) *conv.Tool {
	if i := slices.IndexFunc(d.Brief.Tools, func(t *conv.Tool) bool { return t.Name == name }); i >= 0 {
		return d.Brief.Tools[i]
	}
	return nil
}

func (d *Desk) isOwn(name string) bool { return d.Head.Own.Has(name) && d.Declares(name) }

// isWithdrawn reports whether thermos told the model of a tool that the client does not have.
func (d *Desk) isWithdrawn(name string) bool {
	if d.present(name) != nil || d.isOwn(name) || !d.MayHide() || clientNames(d.View)[name] {
		return false
	}
	if knowledge(d.Head, d.known, name).Standing != 0 || slices.Contains(d.Head.Retired, name) {
		return true
	}
	// The catalogue may once have listed it. But some of a client's tools have names that no request gives.
	return d.Declares(d.Head.Own.Search) && !slices.ContainsFunc(d.Tools, func(t *conv.Tool) bool { return t.Family || t.Searches })
}

// Watches reports whether any call of the reply may have to be held.
func Watches(s *conv.Situation) bool { return s.Edited() || len(s.Head.Retired) > 0 }

// Retire notes, in a head that is being opened, the tools that the conversation had under the one before and has no more.
func Retire(s *conv.Situation, before *conv.Head) {
	if before == nil || s.Head.Alone || len(s.Head.Tools) == 0 {
		return
	}
	present := clientNames(s.View)
	s.Head.Retired = slices.DeleteFunc(slices.AppendSeq(slices.Clone(before.Retired), maps.Keys(before.Resident)), func(name string) bool {
		_, resident := s.Head.Resident[name]
		return resident || present[name]
	})
	slices.Sort(s.Head.Retired)
}

// Holds reports whether a call to the named tool must be judged before the client sees it.
func (d *Desk) Holds(name string) bool {
	standing := d.known[name].Standing
	return d.isOwn(name) || d.isWithdrawn(name) || wire.NamesNamespaces(d.Dialect) && (standing == conv.Added || standing == conv.Loaded)
}

// Judge returns the call that the client gets for a held one, or hide true if it gets none.
func (d *Desk) Judge(call conv.ToolCall) (handed conv.ToolCall, hide bool) {
	switch {
	case call.Namespace != "" && call.Namespace != call.Name:
		// It is a member of one of the client's own namespaces.
		return call, false
	case call.Name == d.Head.Own.Call && d.isOwn(call.Name):
		handed, reason := d.dispatch(call)
		return handed, reason != ""
	}
	call.Namespace = ""
	return call, d.isOwn(call.Name) || d.isWithdrawn(call.Name)
}

// Answer returns the result of a call that Judge hid, other than a read-back.
func (d *Desk) Answer(call conv.ToolCall) conv.Answer {
	switch {
	case !d.isOwn(call.Name):
		return conv.Answer{CallID: call.ID, Failed: true, Text: "The tool " + call.Name + " is not available. Go on without it."}
	case call.Name == d.Head.Own.Search:
		return d.load(call)
	}
	_, reason := d.dispatch(call)
	return failure(call, reason)
}
