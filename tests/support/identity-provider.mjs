// A real OpenID Connect provider. Whoever types a name is that person; "ana:ops,finance" has those groups.
import Provider from "oidc-provider";

const [port, returnsTo] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "console", client_secret: "the-client-secret", redirect_uris: [returnsTo] }],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount(_, id) {
    const [name, groups] = id.split(":");
    const email = { email: `${name}@example.com`, email_verified: name !== "unconfirmed" };
    return { accountId: id, claims: () => ({ sub: id, preferred_username: name, groups: groups?.split(","), ...email }) };
  },
});
// Its own pages would fetch a font.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
provider.listen(port, "127.0.0.1", () => console.log("ready"));
