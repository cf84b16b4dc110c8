//go:build !linux

package timerslack

// execWithSlack does nothing, since only Linux has a timer slack.
func execWithSlack() error {
	return nil
}
