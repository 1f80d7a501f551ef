import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.auth.SaslExtensions;
import org.apache.kafka.common.security.auth.SaslExtensionsCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;

/** Gets tokens from the supervisor, whose answer src/client/login/desk.rs writes. */
public final class Login implements AuthenticateCallbackHandler {
    private static final Pattern ANSWER = Pattern.compile("\"access_token\":\"([^\"]+)\".*\"expires_in\":(\\d+)");
    private static final String EXTENSION = "extension_";

    private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {
        @Override
        public String toString() {
            return "[hidden]";
        }
    }

    private URI desk;
    private Map<String, ?> options;

    public Login() { }

    @Override
    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
        desk = URI.create((String) settings.get("sasl.oauthbearer.token.endpoint.url"));
        options = entries.get(0).getOptions();
    }

    @Override
    public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (callback instanceof OAuthBearerTokenCallback asked) {
                asked.token(fetch());
            } else if (callback instanceof SaslExtensionsCallback asked) {
                asked.extensions(extensions());
            } else {
                throw new UnsupportedCallbackException(callback);
            }
        }
    }

    private Token fetch() throws IOException {
        var request = (HttpURLConnection) desk.toURL().openConnection(Proxy.NO_PROXY);
        String login = options.get("clientId") + ":" + options.get("clientSecret");
        request.setRequestProperty("Authorization", "Basic " + Base64.getEncoder().encodeToString(login.getBytes(StandardCharsets.UTF_8)));
        try (var body = request.getResponseCode() == 200 ? request.getInputStream() : request.getErrorStream()) {
            String text = new String(body.readAllBytes(), StandardCharsets.UTF_8);
            Matcher answer = ANSWER.matcher(text);
            if (!answer.find()) {
                throw new IOException(text);
            }
            long now = System.currentTimeMillis();
            return new Token(answer.group(1), Set.of(), now + 1000 * Long.parseLong(answer.group(2)), "commitbench", now);
        }
    }

    private SaslExtensions extensions() {
        Map<String, String> found = new HashMap<>();
        options.forEach((name, value) -> {
            if (name.startsWith(EXTENSION)) {
                found.put(name.substring(EXTENSION.length()), value.toString());
            }
        });
        return new SaslExtensions(found);
    }

    @Override
    public void close() { }
}
