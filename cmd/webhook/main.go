// The webhook defaults and validates KServe's kinds, and gives model pods their models.
package main

import (
	"modelwright.dev/modelwright/cmd/internal/timerslack"
	"modelwright.dev/modelwright/pkg/webhook"
)

func main() {
	timerslack.Widen()
	webhook.Main()
}
