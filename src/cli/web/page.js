// Runs before the script of ttyd's page.
(() => {
  // Safari sends no password with a WebSocket, so the page that the password opened has a ticket for it.
  window.WebSocket = class extends WebSocket {
    constructor(address, protocols) {
      super(`${address}?@TICKET@`, protocols);
    }
  };

  // ttyd's terminal ignores OSC 52. Only the deck sends it: a pane's output never gets this far.
  const offer = (text) => {
    const button = document.createElement("button");
    button.textContent = "The browser wants a click to copy";
    button.style = "position: fixed; top: 1em; right: 1em; z-index: 100; padding: 0.5em";
    button.onclick = () => navigator.clipboard.writeText(text).finally(() => (button.remove(), window.term.focus()));
    document.querySelector("body > button")?.remove();
    document.body.append(button);
  };
  const copy = (data) => {
    const encoded = data.slice(data.indexOf(";") + 1);
    // "?" asks to read the clipboard, and is never answered.
    if (encoded !== "?") {
      const text = new TextDecoder().decode(Uint8Array.from(atob(encoded), (it) => it.charCodeAt(0)));
      navigator.clipboard.writeText(text).catch(() => offer(text));
    }
    return true;
  };
  // The handler that is registered last wins, so this waits until ttyd has added its own.
  const extend = (terminal) => queueMicrotask(() => terminal.parser.registerOscHandler(52, copy));
  let terminal;
  Object.defineProperty(window, "term", { get: () => terminal, set: (it) => extend((terminal = it)) });

  // ttyd makes links of the addresses on the screen. Those of a run stay text.
  window.open = () => null;
})();
