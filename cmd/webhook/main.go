// The webhook defaults and validates KServe's kinds, and gives model pods their models.
package main

import "modelwright.dev/modelwright/pkg/webhook"

func main() {
	webhook.Main()
}
