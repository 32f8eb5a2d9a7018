package proxy

// warmth keeps caches warm and shares cold starts.
type warmth struct{}

// warming is one exchange's part in that.
type warming struct{ awaitsTool bool }

func (p *Proxy) newWarmth() *warmth { return &warmth{} }
func (w *warmth) close()            {}

// beginWarming runs just before the first round is sent.
func (x *exchange) beginWarming() {}

// replyBegan runs when the first round's status has arrived, or has failed to.
func (x *exchange) replyBegan(bool) {}

// finishWarming runs exactly once for every exchange, just before it is accounted for.
func (x *exchange) finishWarming() {}
