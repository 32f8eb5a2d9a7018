package proxy

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger"
	"github.com/thermos-proxy/thermos/internal/models"
	"github.com/thermos-proxy/thermos/internal/sender"
	"github.com/thermos-proxy/thermos/internal/tokens"
	"github.com/thermos-proxy/thermos/internal/wire"
	"github.com/thermos-proxy/thermos/proxy/upstream"
	"github.com/thermos-proxy/thermos/warming"
)

// warmth keeps caches warm and shares cold starts.
type warmth struct {
	keeper *warming.Keeper
	gate   *warming.Gate
}

// warmingState is one exchange's part in that.
type warmingState struct {
	awaitsTool bool
	head       warming.Head
	pass       warming.Pass
	// visit is nil for a request that is never kept warm.
	visit    *warming.Visit
	subagent bool
	price    models.Price
	// worthwhile means that the model has a price, and that another request may well follow.
	worthwhile bool
}

func (p *Proxy) newWarmth() *warmth {
	o := p.options
	limit, hold := o.KeepWarm, warming.HoldLimit
	if o.Observe {
		limit = 0
	}
	if o.Observe || slices.Contains(o.Disabled, FanOut) {
		hold = 0
	}
	keeper := warming.NewKeeper(warming.Options{Limit: limit, Budget: o.KeepWarmBudget, Store: o.Store, Now: o.Now, Log: o.Log})
	return &warmth{keeper, warming.NewGate(hold)}
}

func (w *warmth) close() { w.keeper.Close() }

// NextRenewal returns when RenewDue should next be called, or false if no cache is being kept warm.
func (p *Proxy) NextRenewal() (time.Time, bool) { return p.warmth.keeper.Next() }

// RenewDue makes the renewals that are due by Options.Now, and waits for them.
// A timer does so unasked; this is for a clock that no timer follows.
func (p *Proxy) RenewDue(ctx context.Context) { p.warmth.keeper.RenewDue(ctx) }

// beginWarming runs just before the first round is sent.
func (x *exchange) beginWarming() {
	if x.request == nil || x.route.Endpoint != upstream.Generate || x.request.HeldHistory {
		return
	}
	w, a, r := &x.warming, x.account.Abilities, x.request
	price, priced := x.options.Models.Price(x.account.Profile, x.account.Model)
	scope := conv.SumStrings(x.account.Upstream, x.account.Model, r.CacheKey, x.changes.CacheKey).Plus(x.account.Credential).Plus(r.Params)
	// Any server is assumed to cache. Only one that is known to discount for it is worth waiting for.
	automatic := a.Automatic && a.CacheStep > 0 && price.CacheRead < price.Input
	w.price, w.head = price, warming.HeadOf(scope, x.sentPrompt(), a, automatic)

	t := cmp.Or(x.turn, x.would)
	if t != nil && t.known() && a.Prewarm && !models.Subscription(x.header, x.route.URL.Host) {
		w.worthwhile = priced && (len(r.Tools) > 0 || !x.account.Parent.IsZero())
		w.visit = x.warmth.keeper.Begin(x.ctx, x.describe(t.thread, scope))
		if w.visit.Kept && !t.outlook.Continues {
			// Layering took the pause for an expiry, and without a marker nothing would be read.
			t.outlook.Continues = true
			x.changes.Prompt = t.prompt(false)
		}
		if w.visit.Long || w.visit.Kept {
			x.changes.Prompt = x.lasting(x.sentPrompt())
			w.head = warming.HeadOf(scope, x.sentPrompt(), a, automatic)
		}
	}
	continuesInTime := t != nil && t.epoch == "" && t.thread.Growth.Reuse&1 != 0
	w.pass = x.warmth.gate.Enter(w.head, x.account.Start, continuesInTime)
	x.account.Held = w.pass.Wait(x.ctx)
}

func (x *exchange) sentPrompt() *conv.Prompt { return cmp.Or(x.changes.Prompt, &x.request.Prompt) }

// lasting returns a round's prompt with the lifetime that was chosen for the conversation.
func (x *exchange) lasting(p *conv.Prompt) *conv.Prompt {
	if v := x.warming.visit; v != nil && v.Long {
		return wire.Lengthen(p, x.account.Abilities.LongTTL)
	}
	return p
}

// describe returns the request as the keeper knows it.
func (x *exchange) describe(thread *ledger.Thread, scope conv.Hash) warming.Request {
	h, a := x.header, x.account.Abilities
	subagent := sender.Subagent(h)
	x.warming.subagent = subagent != ""
	// A subagent may inherit its parent's history, and a side request for a title or a summary brings no tools.
	role := conv.SumStrings(strconv.FormatBool(x.warming.subagent), strconv.FormatBool(len(x.request.Tools) > 0))
	agent := conv.SumStrings(x.account.Upstream, h.Get("User-Agent"), sender.Label(h), strconv.Itoa(int(a.TTL.Seconds())))
	_, _, replied := conv.NewestReply(x.request.History, len(x.request.History))
	r := warming.Request{
		Conversation: x.account.Conversation, Line: x.account.Conversation.Plus(role), Agent: agent.Plus(role).Plus(x.account.Credential),
		Start: x.account.Start, Previous: thread.Previous, Opens: !replied, Settings: scope.Plus(thread.Newest().Head), Size: x.request.Size, Lifetime: a.TTL,
	}
	if x.warming.subagent {
		r.Line = r.Line.Plus(conv.SumStrings(subagent, sender.Thread(h)))
		return r
	}
	if session := sender.SerialSession(h); session != "" {
		r.Seat = conv.SumText(session).Plus(r.Agent).Plus(thread.Steady)
	}
	r.Offer = x.offer()
	return r
}

// offer returns the choice of lifetimes, or nil if there is none.
func (x *exchange) offer() *warming.Offer {
	a, p := x.account.Abilities, x.sentPrompt()
	if !x.warmth.keeper.Renews() || !x.warming.worthwhile || a.Markers != conv.CacheControl || a.LongTTL <= a.TTL ||
		x.request.EndLifetime(p) > a.TTL || !x.request.CanLengthen() {
		return nil
	}
	usage := x.guessUsage()
	return &warming.Offer{
		Short: x.terms(usage, a.TTL, false), Long: x.terms(usage, a.LongTTL, true),
		Cold: x.request.Markers(p) > 0 && !x.warmth.gate.Short(x.warming.head, x.account.Start),
	}
}

// guessUsage stands in for the provider's count until there is one.
func (x *exchange) guessUsage() conv.Usage {
	p := x.sentPrompt()
	return conv.Usage{CacheRead: tokens.Estimate(conv.ToolBytes(p.Tools) + conv.Bytes(p.System) + conv.Bytes(p.History))}
}

// terms prices the entry that a request with this usage leaves, written again for the default lifetime or the long one.
func (x *exchange) terms(u conv.Usage, lifetime time.Duration, writesLong bool) warming.Terms {
	cached := u.Prompt() - u.Input
	read := conv.Usage{Input: u.Input, Tier: u.Tier, Region: u.Region}
	write := read
	if read.CacheRead = cached; writesLong {
		write.CacheWriteLong = cached
	} else {
		write.CacheWrite = cached
	}
	price := x.warming.price
	return warming.Terms{Lifetime: lifetime, Write: price.Cost(write), Read: price.Cost(read), Renewable: x.request.CanPrewarm()}
}

// replyBegan runs when the first round's status has arrived, or has failed to.
func (x *exchange) replyBegan(ok bool) {
	w := &x.warming
	w.pass.Done(ok)
	if ok && w.visit != nil && x.warmth.keeper.Renews() && x.request.Stream && x.request.Markers(x.sentPrompt()) > 0 {
		// A reply can take longer than the cache lasts.
		x.keep(x.guessUsage(), true)
	}
}

// finishWarming runs exactly once for every exchange, just before it is accounted for.
func (x *exchange) finishWarming() {
	w, rounds := &x.warming, x.account.Rounds
	w.pass.Done(false)
	if w.visit == nil || len(rounds) == 0 {
		return
	}
	if finished := w.subagent && !w.awaitsTool; finished || x.account.Status != http.StatusOK {
		w.visit.Drop()
	} else {
		x.keep(rounds[len(rounds)-1].Usage, w.awaitsTool)
	}
	if rounds[0].Usage.Reported {
		x.account.WarmWouldSave = w.visit.WouldSave(rounds[0].Usage.CacheRead)
	}
}

// keep hands the keeper what the request, as last sent, has cached.
func (x *exchange) keep(u conv.Usage, awaitsTool bool) {
	w, a := &x.warming, x.account.Abilities
	cached := u.Prompt() - u.Input
	if !w.worthwhile || cached < max(a.MinTokens, 1) {
		w.visit.Drop()
		return
	}
	lifetime := max(x.request.EndLifetime(x.sentPrompt()), a.TTL)
	// A miss costs what the client would have paid for it, at the lifetime that it asks for itself.
	entry := warming.Entry{Terms: x.terms(u, lifetime, lifetime > a.TTL && !w.visit.Long), Tokens: cached, AwaitsTool: awaitsTool}
	if x.warmth.keeper.Renews() {
		entry.Renewer = x.newRenewal()
	}
	w.visit.Keep(entry)
}
