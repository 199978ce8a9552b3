// An extension that is only VS Code's stock language client, to see what that does without mini's handlers.
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = () => {
  const server = { command: require("vscode").workspace.getConfiguration("mini").get("path"), args: ["serve"] };
  return new LanguageClient("plain", server, { documentSelector: [{ scheme: "file" }] }).start();
};
